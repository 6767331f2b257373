"""Holds what a command printed against what a page says that it prints.

Each stated line has to be a whole line of the output, in the same order. A page may leave lines out, and the width of
white space does not count.
"""

import re

TIME = r"\d{4}-\d\d-\d\dT[\d:.]+Z"
# What differs from one run to the next: how a page states it, and what a command may print in its place.
VARYING = {
    r"[0-9a-f]{8}…": r"[0-9a-f]{8,}",
    TIME: TIME,
    r"block \d+": r"block \d+",
    r"…": r".*",
}


def pattern(line):
    parts = re.split("(" + "|".join(VARYING) + ")", line)
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = [next(VARYING[stated] for stated in VARYING if re.fullmatch(stated, part)) for part in parts[1::2]]
    return "".join(parts)


def tidy(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def first_missing(stated, printed):
    """The first stated line that was not printed, or None."""
    rest = iter(tidy(printed))
    for line in tidy(stated):
        if line != "…" and not any(re.fullmatch(pattern(line), found) for found in rest):
            return line
    return None
