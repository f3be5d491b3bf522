"""The repository's Markdown, parsed."""

import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

from support import ROOT

SHELLS = ("sh", "bash", "shell")


@dataclass(frozen=True)
class Command:
    """One complete command, with the comments on its last line and on those just below it."""

    text: str
    comment: str


class Page:
    def __init__(self, name: str) -> None:
        self.name = name
        self.path = ROOT / name
        parser = MarkdownIt("commonmark").enable("table")
        self._tokens = parser.parse(self.path.read_text("utf-8-sig"))

    def blocks(self, *languages: str) -> list[str]:
        """With no languages, all of them."""
        blocks = (token for token in self._tokens if token.type in ("fence", "code_block"))
        return [block.content for block in blocks if not languages or block.info in languages]

    def commands(self) -> list[Command]:
        return [command for block in self.blocks(*SHELLS) for command in split_commands(block)]

    def code_spans(self) -> list[str]:
        return [span.content for span in self._spans() if span.type == "code_inline"]

    def links(self) -> list[str]:
        targets = (span.attrGet("href") or span.attrGet("src") for span in self._spans())
        return [str(target) for target in targets if target]

    def anchors(self) -> set[str]:
        """As GitHub makes them from the headings."""
        slugs = Counter(
            re.sub(r"[^\w\- ]", "", _plain(title).lower()).replace(" ", "-")
            for opening, title in zip(self._tokens, self._tokens[1:], strict=False)
            if opening.type == "heading_open"
        )
        return {slug + (f"-{n}" if n else "") for slug in slugs for n in range(slugs[slug])}

    def _spans(self) -> list[Token]:
        return [span for token in self._tokens for span in token.children or []]


@cache
def all_pages() -> dict[str, Page]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.md"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]
    return {name: Page(name) for name in sorted(names)}


def split_commands(block: str) -> list[Command]:
    commands: list[Command] = []
    text = ""
    for line in block.splitlines():
        if not text and line.startswith("#") and commands:
            last = commands.pop()
            commands.append(Command(last.text, f"{last.comment}\n{line[1:].strip()}".strip()))
        elif text or (line.strip() and not line.startswith("#")):
            text += line + "\n"
            if not line.endswith("\\") and _is_complete(text):
                commands.append(_without_comment(text.rstrip()))
                text = ""
    assert not text, f"this command never ends: {text}"
    return commands


def _without_comment(text: str) -> Command:
    for mark in re.finditer(r"[ \t]+# (?=.*\Z)", text):
        if _is_complete(text[: mark.start()]):
            return Command(text[: mark.start()], text[mark.end() :])
    return Command(text, "")


def _is_complete(text: str) -> bool:
    """Bash only warns of a here-document with no end."""
    parsed = subprocess.run(["bash", "-n"], input=text, text=True, capture_output=True, check=False)
    return parsed.returncode == 0 and not parsed.stderr


def _plain(title: Token) -> str:
    spans = title.children or []
    return "".join(span.content for span in spans if span.type in ("text", "code_inline"))
