"""Fails if the book has a broken include, anchor or internal link, or code that is not included.

Run it after `mdbook build`, which lets most of these pass.
"""

import re
import sys
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

BOOK = Path(__file__).resolve().parent
INCLUDE = re.compile(r"\{\{#include ([^:}]+)(?::([^}]*))?\}\}")
RUST_BLOCK = re.compile(r"^```rust.*?\n(.*?)^```", re.MULTILINE | re.DOTALL)


class Page(HTMLParser):
    """The links of a built page, and the ids that links can point at."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.ids: set[str] = set()
        self.links: list[str] = []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if value and name == "id":
                self.ids.add(value)
            elif value and (tag, name) in {("a", "href"), ("img", "src")}:
                self.links.append(value)


def source_faults(page: Path) -> Iterator[str]:
    text = page.read_text(encoding="utf-8")
    for name, anchor in INCLUDE.findall(text):
        target = page.parent / name
        if not target.is_file():
            yield f"includes {name}, which is missing"
        elif anchor:
            source = target.read_text(encoding="utf-8")
            for mark in ("ANCHOR", "ANCHOR_END"):
                if not re.search(
                    rf"{mark}: {re.escape(anchor)}$", source, re.MULTILINE
                ):
                    yield f"includes {name}, which has no `{mark}: {anchor}`"
    for directive in re.findall(r"\{\{\s*#.*", INCLUDE.sub("", text)):
        yield f"has {directive}, which is not a plain include and cannot be checked"
    for block in RUST_BLOCK.findall(text):
        if INCLUDE.sub("", block).strip():
            yield f"has Rust code that nothing compiles: {block.splitlines()[0]}"


def link_faults(path: Path, pages: dict[Path, Page]) -> Iterator[str]:
    for link in pages[path].links:
        url = urlsplit(link)
        if url.scheme:
            continue
        target = (path.parent / unquote(url.path)).resolve() if url.path else path
        if not target.exists() or not target.is_relative_to(BOOK / "book"):
            yield f"links to {link}, which is not in the book"
        elif (
            url.fragment
            and target in pages
            and unquote(url.fragment) not in pages[target].ids
        ):
            yield f"links to {link}, which has no such heading"


def faults() -> Iterator[str]:
    for source in sorted((BOOK / "src").rglob("*.md")):
        yield from (f"{source} {fault}" for fault in source_faults(source))
    pages = {path: Page(path) for path in sorted((BOOK / "book").rglob("*.html"))}
    if not pages:
        yield "the book has not been built"
    for path in pages:
        yield from (f"{path} {fault}" for fault in link_faults(path, pages))
    for link in re.findall(
        r"\]\(([^)#:]+)[)#]", (BOOK.parent / "README.md").read_text("utf-8")
    ):
        if not (BOOK.parent / link).exists():
            yield f"README.md links to {link}, which is missing"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
