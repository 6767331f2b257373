"""The worked example of a page, as the steps that its reader takes.

A page marks them with words after a block's language, which a reader does not see:

    ```sh example               Commands for the reader's terminal. Each has to succeed.
    ```sh example background    A command that keeps running in a terminal of its own. It needs an output block.
    ```toml file=PATH           A file that the reader saves.
    ```text output              What the block before it prints. `output.py` says how it is compared.
    <!-- example: Ctrl-C -->    The reader stops the latest command that keeps running.

A page that links to the practice node of Getting started begins with the steps of that section.
"""

from dataclasses import dataclass, replace

from pages import REPOSITORY, fences, headings, links, name, prose

GETTING_STARTED = REPOSITORY / "docs/getting-started.md"
PRACTICE_NODE = "start-a-practice-node"


@dataclass(frozen=True)
class Step:
    page: str
    line: int
    kind: str
    text: str = ""
    path: str | None = None
    output: str | None = None

    def __str__(self):
        return f"{self.page}:{self.line}"


def own_steps(page):
    steps = []
    for fence in fences(page):
        step = Step(name(page), fence.line, "commands", fence.body)
        match fence.marks:
            case []:
                pass
            case ["example"]:
                steps.append(step)
            case ["example", "background"]:
                steps.append(replace(step, kind="background"))
            case [mark] if mark.startswith("file="):
                steps.append(replace(step, kind="file", path=mark.removeprefix("file=")))
            case ["output"] if steps and steps[-1].kind != "file" and steps[-1].output is None:
                steps[-1] = replace(steps[-1], output=fence.body)
            case marks:
                raise AssertionError(f"{step}: the marks {marks} mean nothing here")
    for line, text in enumerate(prose(page).splitlines(), 1):
        if text.strip() == "<!-- example: Ctrl-C -->":
            steps.append(Step(name(page), line, "interrupt"))
    return sorted(steps, key=lambda step: step.line)


def practice_node_steps():
    lines = headings(GETTING_STARTED)
    start = lines[PRACTICE_NODE]
    end = min(line for line in lines.values() if line > start)
    return [step for step in own_steps(GETTING_STARTED) if start < step.line < end]


def all_steps(page):
    targets = {(file, anchor) for _, file, anchor in links(page) if file != page}
    return (practice_node_steps() if (GETTING_STARTED, PRACTICE_NODE) in targets else []) + own_steps(page)
