"""Escapes users' text for Markdown."""

import re

# An underscore inside a word is no markup, and such names are common.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])")


def markdown_text(value: object) -> str:
    """On one line, so that it can stand in a table's cell."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))
