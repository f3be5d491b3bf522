"""Where a page needs more than a fresh gateway, or can't be followed. Each entry says why."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Given:
    """Commands that run before the page's first one that matches `before`."""

    page: str
    reason: str
    commands: str
    before: str = ""


@dataclass(frozen=True)
class Skipped:
    """The page's commands that match `pattern`."""

    page: str
    reason: str
    pattern: str


def _guarded(secret: str, settings: str = "") -> str:
    return f"""cat >given.toml <<TOML
{settings}
[[token]]
name = "reader"
secret = "{secret}"
send = ["queue/orders"]
receive = ["queue/orders"]
TOML
jmsgate serve --config given.toml"""


_ORDERS = "localhost:8888/jms/production/queue/orders"

GIVEN = [
    Given(
        "docs/activemq.md",
        "The page asks for the setting and a token in words.",
        "TOKEN=$(openssl rand -hex 32)\n" + _guarded("$TOKEN", "activemq-api = true"),
    ),
    Given(
        "docs/command-line.md",
        "The files are the reader's own.",
        "seq 3 >orders.jsonl\nseq 3 >app.log",
    ),
    Given(
        "docs/command-line.md",
        "It looks at a dead letter.",
        """failed=$(curl -X POST -o failed.txt -w '%header{jms-receipt}' \\
  'localhost:8888/jms/consumption/queue/orders?lease=1m')
curl -X POST localhost:8888/jms/reject/$failed""",
        before="^jmsgate list",
    ),
    Given(
        "docs/deploying.md",
        "The binary stands in for the container.",
        _guarded("$JMSGATE_TOKEN"),
        before="^curl",
    ),
    Given("docs/managing.md", "It describes a queue that exists.", f"curl -d 1 {_ORDERS}"),
    Given(
        "docs/receiving.md",
        "It receives from a queue that has messages and a dead letter.",
        f"""seq 5 | curl --data-binary @- '{_ORDERS}?batch=lines'
failed=$(curl -X POST -o failed.txt -w '%header{{jms-receipt}}' \\
  'localhost:8888/jms/consumption/queue/orders?lease=1m')
curl -X POST localhost:8888/jms/reject/$failed""",
    ),
    Given(
        "docs/request-reply.md",
        "From here on, the page takes a responder for granted.",
        """python3 -c 'import jmsgate
jmsgate.Client().worker("queue/prices", lambda _: "3.20").run()' &""",
        before="timeout=0",
    ),
    Given("docs/sending.md", "The file is the reader's own.", "seq 3 >orders.txt"),
    Given(
        "docs/topics.md",
        "It streams a queue that has a message.",
        f"curl -d 'Order 1042' {_ORDERS}",
    ),
    Given(
        "docs/webhooks.md",
        "The page shows the file, but not how to start with it.",
        "jmsgate serve --config jmsgate.toml",
    ),
]

SKIPPED = [
    Skipped(
        "README.md",
        "It would run recursively; `test_the_readmes_cargo_commands_are_run_elsewhere` checks it.",
        "^cargo test",
    ),
    Skipped(
        "docs/deploying.md",
        "They install on the machine or need Docker. The page says how they were checked.",
        "^(cargo install|sudo|docker|cd docker)",
    ),
    Skipped(
        "examples/browser/README.md",
        "It takes a fixed port. The browser tests serve that page on a free one.",
        r"^python3 -m http\.server",
    ),
]
