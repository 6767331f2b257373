"""The repository's Markdown files, with their fenced blocks, headings and links."""

import re
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
GUIDES = sorted(REPOSITORY.glob("docs/guides/*.md"))
PAGES = sorted(
    page
    for pattern in ["*.md", "docs/**/*.md", "sdk/*.md", "examples/*/*.md", "tests/*/*.md"]
    for page in REPOSITORY.glob(pattern)
)

FENCE = re.compile(r"^(?P<indent> *)```(?P<info>[^\n]*)\n(?P<body>.*?)^(?P=indent)```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Fence:
    line: int
    # The words after the language, as `example` in "```sh example".
    marks: list[str]
    body: str


def name(page):
    return str(page.relative_to(REPOSITORY))


def line_at(text, position):
    return text.count("\n", 0, position) + 1


def fences(page):
    text = page.read_text()
    for found in FENCE.finditer(text):
        body = re.sub(rf"(?m)^{found['indent']}", "", found["body"])
        yield Fence(line_at(text, found.start()), found["info"].split()[1:], body)


def prose(page):
    """The page with its fenced blocks blanked, so that every line keeps its number."""
    return FENCE.sub(lambda found: "\n" * found[0].count("\n"), page.read_text())


def headings(page):
    """The line of each heading, by the anchor that GitHub gives it."""
    text, lines = prose(page), {}
    for found in re.finditer(r"(?m)^#+ +(.*)$", text):
        title = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", found[1])
        anchor = first = re.sub(r"[^\w\- ]", "", title.strip().lower()).replace(" ", "-")
        repeats = 0
        while anchor in lines:
            repeats += 1
            anchor = f"{first}-{repeats}"
        lines[anchor] = line_at(text, found.start())
    return lines


def links(page):
    """The line, the file and the anchor of each relative link and image."""
    text = re.sub(r"`[^`\n]*`", "code", prose(page))
    for found in re.finditer(r"\]\(([^)\s]+)\)", text):
        if not re.match(r"[a-z]+:", found[1]):
            path, _, anchor = found[1].partition("#")
            yield line_at(text, found.start()), (page.parent / path).resolve() if path else page, anchor
