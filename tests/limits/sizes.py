"""Texts of an exact size or depth."""

import json

KIB = 1 << 10
MIB = 1 << 20


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def padded(text, size):
    """The same JSON, with white space before its last bracket."""
    assert len(text) <= size
    return text[:-1] + b" " * (size - len(text)) + text[-1:]


def nested(depth):
    return b"[" * depth + b"]" * depth


def repeated(item, size):
    """A list of as many as fit. Small items take many times their size in a careless parser."""
    return b"[" + (item + b",") * ((size - 1) // (len(item) + 1) - 1) + item + b"]"


def spliced(value, text):
    """The value as JSON, with the text in place of the string "@"."""
    return compact(value).replace(b'"@"', text)
