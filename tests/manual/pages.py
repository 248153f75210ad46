"""The manual's pages, and their fenced blocks."""

from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


class Block(NamedTuple):
    page: Path
    line: int  # of the opening fence
    heading: str
    language: str
    text: str


def blocks(page):
    heading, tokens = "", MarkdownIt().parse(page.read_text(encoding="utf-8"))
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            heading = tokens[position + 1].content
        elif token.type == "fence":
            yield Block(page, token.map[0] + 1, heading, token.info.strip(), token.content)


def added_model():
    """The example's module, and its line in the registry."""
    return [block for block in blocks(ROOT / "docs/architecture.md") if block.heading == "Adding a model"]
