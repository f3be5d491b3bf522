"""Relative links in all Markdown files lead somewhere."""

from urllib.parse import unquote, urlsplit

import pytest

from manual.pages import Page, all_pages
from support import ROOT


def resolves(page: Page, link: str) -> bool:
    parts = urlsplit(link)
    if parts.scheme:
        return True
    target = (page.path.parent / unquote(parts.path)).resolve() if parts.path else page.path
    if not (target.is_relative_to(ROOT) and target.exists()):
        return False
    linked = all_pages().get(str(target.relative_to(ROOT)))
    return not parts.fragment or (
        linked is not None and unquote(parts.fragment) in linked.anchors()
    )


@pytest.mark.parametrize("name", all_pages())
def test_links_resolve(name: str) -> None:
    page = all_pages()[name]
    assert [link for link in page.links() if not resolves(page, link)] == []


def test_broken_links_are_noticed() -> None:
    links = [
        "docs/sending.md#options",
        "#run",
        "docs/sending.md#nothing",
        "#Run",
        "docs/no.md",
        "..",
    ]
    readme = all_pages()["README.md"]
    assert [link for link in links if resolves(readme, link)] == links[:2]
