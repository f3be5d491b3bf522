"""The other tests import the Python client from its source. This one installs it."""

import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT, environment


def test_it_installs_with_its_types_and_needs_nothing_else(tmp_path: Path) -> None:
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "clients/python", source)
    install = ["-m", "pip", "install", "--no-index", "--no-build-isolation", "--target", str(site)]
    subprocess.run([sys.executable, *install, source], env=environment(), check=True)
    assert (site / "jmsgate/py.typed").exists()
    alone = [sys.executable, "-S", "-c", "from jmsgate import Client"]
    subprocess.run(alone, cwd=tmp_path, env=environment(PYTHONPATH=str(site)), check=True)
