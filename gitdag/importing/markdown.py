"""The checkboxes of a Markdown file, with their nesting, details and headings."""

import re
import textwrap

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from msgspec import Struct

# `[-]` and `[~]` are in progress, and a star after the box makes it optional.
_BOX = re.compile(r"\[([ xX~/-]?)](\\?\*(?!\*))?(?:\s+|$)")
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)


class Checkbox(Struct):
    line: int
    text: str  # Of its first paragraph.
    details: str
    is_done: bool
    is_optional: bool
    parent: "Checkbox | None"
    headings: tuple[str, ...]  # That it stands under, the outermost first.


class Checklist(Struct):
    title: str = ""
    boxes: list[Checkbox] = []
    prose: list[tuple[int, str]] = []  # The lines that are in no checkbox.
    fences: list[tuple[int, str]] = []


def read_checklist(text: str) -> Checklist:
    text = text.replace("\xa0", " ")  # Text pasted from a web page has no-break spaces.
    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text)
    lines, found = text.split("\n"), Checklist("", [], [], [])
    headings: dict[str, str] = {}
    owned: set[int] = set()

    def visit(node: SyntaxTreeNode, parent: Checkbox | None) -> None:
        start, end = node.map or (0, 0)
        if node.type == "heading" and not parent:
            for tag in [tag for tag in headings if tag >= node.tag]:
                del headings[tag]
            headings[node.tag] = node.children[0].content
            found.title = found.title or headings[node.tag]
        elif node.type == "fence":
            found.fences.append((start + 1, node.content))
        first = node.children[0] if node.type == "list_item" and node.children else None
        said = first.children[0].content if first and first.type == "paragraph" else ""
        if first and first.map and (mark := _BOX.match(said)):
            box = Checkbox(
                start + 1,
                said[mark.end() :],
                "",
                mark[1] in ("x", "X"),
                bool(mark[2]),
                parent,
                tuple(headings.values()),
            )
            found.boxes.append(box)
            for child in node.children[1:]:
                visit(child, box)
            own = (lines[n] for n in range(first.map[1], end) if n not in owned)
            box.details = textwrap.dedent("\n".join(own)).strip()
            owned.update(range(start, end))
        elif node.type != "inline":
            for child in node.children:
                visit(child, parent)

    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").disable("inline")
    for block in SyntaxTreeNode(parser.parse(text)).children:
        visit(block, None)
    found.prose = [(n + 1, line) for n, line in enumerate(lines) if n not in owned]
    return found


def plain(text: str) -> str:
    """For a title."""
    return re.sub(r"\*\*|`", "", text.partition("\n")[0]).strip()
