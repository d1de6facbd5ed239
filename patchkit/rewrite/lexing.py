"""Just enough of Python's lexical rules to tell code from strings and comments, in any fragment."""

import re
from collections.abc import Iterator

# A string that is never closed runs to the end, so that no text is scanned twice.
_STRING = (
    r"'''(?:[^\\]|\\.?)*?(?:'''|\Z)"
    r'|"""(?:[^\\]|\\.?)*?(?:"""|\Z)'
    r"|'(?:[^'\\\r\n]|\\\r\n|\\.)*'?"
    r'|"(?:[^"\\\r\n]|\\\r\n|\\.)*"?'
)
_TOKEN = re.compile(
    rf"(?P<string>(?:[rRbBfFuUtT]{{1,2}})?(?:{_STRING}))"
    r"|(?P<comment>#[^\r\n]*)"
    r"|(?P<variable>\$+\w*)"
    r"|(?P<word>\w+)"
    r"|(?P<open>[(\[{])"
    r"|(?P<close>[)\]}])"
    r"|(?P<symbol>\*\*|[=!<>:]=|\S)",
    re.DOTALL,
)
_LINE_BREAK_OR_SKIPPED = re.compile(rf"{_STRING}|#[^\r\n]*|\n(?P<indent>[ \t]*)(?=[^ \t\n])", re.DOTALL)
_COMMENT_OR_STRING = re.compile(
    rf"(?P<string>{_STRING})|^[ \t]*#[^\r\n]*\r?\n|(?<![ \t])[ \t]*#[^\r\n]*", re.DOTALL | re.MULTILINE
)
NEWLINE = re.compile(r"\r\n|\r|\n")
_INDENT = re.compile(r"[ \t]*")


def tokens(text: str, start: int = 0, end: int | None = None) -> Iterator[re.Match[str]]:
    """Each token's kind is its `lastgroup`."""
    return _TOKEN.finditer(text, start, len(text) if end is None else end)


def comments(text: str) -> list[str]:
    return [token[0].rstrip() for token in tokens(text) if token.lastgroup == "comment"]


def without_comments(text: str) -> str:
    """A line that was only a comment goes whole."""
    return _COMMENT_OR_STRING.sub(lambda found: found["string"] or "", text)


def code_tokens(text: str) -> list[str]:
    return [token[0] for token in tokens(text) if token.lastgroup != "comment"]


def closing_bracket(text: str, opening: int) -> int:
    depth = 0
    for token in tokens(text, opening):
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if depth == 0:
            return token.start()
    return len(text)


def line_start(text: str, offset: int) -> int:
    start = text.rfind("\n", 0, offset) + 1
    return max(start, text.rfind("\r", start, offset) + 1)


def line_end(text: str, offset: int) -> int:
    """Where the line's text stops, before its line ending."""
    newline = NEWLINE.search(text, offset)
    return newline.start() if newline else len(text)


def next_line(text: str, offset: int) -> int:
    newline = NEWLINE.search(text, offset)
    return newline.end() if newline else len(text)


def line_number(text: str, offset: int) -> int:
    return len(NEWLINE.findall(text, 0, offset)) + 1


def indent_at(text: str, offset: int) -> str:
    """The indentation of the line that holds `offset`."""
    indent = _INDENT.match(text, line_start(text, offset))
    return indent[0] if indent else ""


def newline_at(text: str, offset: int) -> str:
    newline = NEWLINE.search(text, offset) or NEWLINE.search(text)
    return newline[0] if newline else "\n"


def with_newlines(text: str, newline: str = "\n") -> str:
    return NEWLINE.sub(newline, text)


def reindent(code: str, old: str, new: str) -> str:
    """Move each line after the first from indentation `old` to `new`. Lines inside strings are values."""
    if old == new:
        return code

    def shift(found: re.Match[str]) -> str:
        indent = found["indent"]
        return found[0] if indent is None else "\n" + new + indent[len(old) :]

    return _LINE_BREAK_OR_SKIPPED.sub(shift, code)


def reindent_lines(code: str, old: str, new: str) -> str:
    """As `reindent`, for whole lines: the first one moves too."""
    return reindent("\n" + code, old, new)[1:]


def breaks_line(expression: str) -> bool:
    """Whether it has a line break outside any bracket."""
    depth, previous = 0, 0
    for token in tokens(expression):
        if depth == 0 and "\n" in expression[previous : token.start()]:
            return True
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        previous = token.end()
    return False
