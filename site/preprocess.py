"""An mdBook preprocessor. It writes the generated pages, and adds the files that the docs link to.

The pages in docs/ link to files elsewhere in the repository, so that they also read well there.
On the site, each such file becomes a page of its own.
"""

import json
import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import command_line
import python_api

ROOT = Path(__file__).parents[1]
GENERATED = {"<!-- every verb -->": command_line.page, "<!-- every name -->": python_api.page}
LINK = re.compile(r"\]\(([^):#]+)(?=[#)])")
FILES_FOLDER = "files"

Chapter = dict[str, Any]


def chapters_in(items: list[Any]) -> Iterator[Chapter]:
    for item in items:
        if isinstance(item, dict) and "Chapter" in item:
            yield item["Chapter"]
            yield from chapters_in(item["Chapter"]["sub_items"])


def page_of(file: str) -> str:
    """Where a file of the repository is on the site."""
    if file == "docs/SUMMARY.md":
        return "index.md"
    if file.startswith("docs/"):
        return file.removeprefix("docs/")
    # The name is in lower case because mdBook treats a README.md as a folder's index.
    return f"{FILES_FOLDER}/{file.removesuffix('.md').lower()}.md"


def with_site_links(text: str, file: str, linked: list[str]) -> str:
    """Points the links in `file` at pages of the site, and adds each file outside docs/ to `linked`."""

    def on_the_site(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(file), link[1]))
        if not target.startswith("docs/") and target not in linked:
            linked.append(target)
        return "](" + posixpath.relpath(page_of(target), posixpath.dirname(page_of(file)) or ".")

    return LINK.sub(on_the_site, text)


def chapter_of(file: str, linked: list[str]) -> Chapter:
    text = (ROOT / file).read_text(encoding="utf-8")
    if file.endswith(".md"):
        content = with_site_links(text, file, linked)
    else:
        content = f"````{Path(file).suffix.removeprefix('.')}\n{text}````\n"
    if not content.startswith("# "):
        content = f"# {file}\n\n{content}"
    name = "README" if file == "README.md" else content.partition("\n")[0].removeprefix("# ")
    return {"name": name, "content": content, "path": page_of(file), "sub_items": [], "parent_names": []}


def main() -> None:
    # mdBook first asks whether its renderer is supported, and takes exit code 0 for a yes.
    if sys.argv[1:2] == ["supports"]:
        return
    _context, book = json.load(sys.stdin.buffer)
    linked: list[str] = []
    for chapter in chapters_in(book["items"]):
        content = with_site_links(chapter["content"], f"docs/{chapter['path']}", linked)
        for marker, generate in GENERATED.items():
            if marker in content:
                content = content.replace(marker, generate())
        chapter["content"] = content
    book["items"].append({"PartTitle": "From the repository"})
    # The list grows during the loop, since these files have links too.
    for file in linked:
        book["items"].append({"Chapter": chapter_of(file, linked)})
    json.dump(book, sys.stdout)


if __name__ == "__main__":
    main()
