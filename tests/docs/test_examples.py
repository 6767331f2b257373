"""Every worked example runs as it is written, and prints what its page says. `examples.py` gives the marks."""

import pytest

from examples import GETTING_STARTED, Step, all_steps, own_steps
from output import first_missing
from pages import GUIDES, PAGES, REPOSITORY, name
from reader import Reader


@pytest.mark.parametrize("page", [REPOSITORY / "README.md", GETTING_STARTED, *GUIDES], ids=name)
def test_the_page_has_an_example_with_its_output(page):
    assert any(step.kind == "commands" and step.output for step in own_steps(page))


@pytest.mark.parametrize("page", [page for page in PAGES if own_steps(page)], ids=name)
def test_the_example_does_what_the_page_says(page, tmp_path):
    with Reader(tmp_path) as reader:
        for step in all_steps(page):
            reader.follow(step)


@pytest.mark.parametrize("commands", ["false\ntrue", "false | cat", "X=$(false; true)", "echo $UNSET", "exit 0"])
def test_a_command_that_fails_is_noticed(commands, tmp_path):
    with Reader(tmp_path) as reader, pytest.raises(AssertionError, match="a command exits"):
        reader.follow(Step("page.md", 1, "commands", commands))


def test_other_output_is_noticed(tmp_path):
    with Reader(tmp_path) as reader, pytest.raises(AssertionError, match="does not print"):
        reader.follow(Step("page.md", 1, "commands", "echo FAILED", output="VERIFIED"))


@pytest.mark.parametrize(
    ("stated", "printed", "fits"),
    [
        ("a  b\n…\nd", "a b\nc\nd\ne", True),
        ("0123abcd… in block 5, …", "ffffffffff in block 17, and so on", True),
        ("at 2026-12-31T05:33:33.137Z", "at 2030-01-01T00:00:00.000Z", True),
        ("b\na", "a\nb", False),
        ("a\na", "a", False),
        ("3 entries", "13 entries", False),
        ("0123abcd…", "an error", False),
    ],
)
def test_stated_output_fits_only_its_own_lines(stated, printed, fits):
    assert (first_missing(stated, printed) is None) == fits
