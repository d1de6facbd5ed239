"""Before and after pairs for each kind of code that an edit can meet."""

import ast

import pytest

from patchkit.errors import PatchkitError
from patchkit.rewrite.by_syntax import rewrite_by_syntax
from patchkit.rewrite.by_text import rewrite_by_text
from patchkit.rewrite.document import Document
from patchkit.rewrite.edit import Edit
from patchkit.rewrite.failure import Ambiguous, Drifted, Unwritable

R, B, A = "replace", "insert-before", "insert-after"


def rewrite(code, find, action, new, scope=""):
    result = rewrite_by_syntax(Document(code), Edit("vllm/a.py", action, new, find, scope))
    if result is None:
        return None
    assert ast.dump(result.document.tree) == ast.dump(ast.parse(result.document.text))
    return result.document.text


PAIRS = {
    "operand gets brackets": ("y = a * b\n", "a", R, "a + 1", "y = (a + 1) * b\n"),
    "no needless brackets": ("y = a + b\n", "a", R, "c * 2", "y = c * 2 + b\n"),
    "brackets already there": ("y = (a) * b\n", "a", R, "a + 1", "y = (a + 1) * b\n"),
    "capture gets brackets": ("f(a + b, c)\n", "f($X, $Y)", R, "$X * $Y", "(a + b) * c\n"),
    "only the use that needs them": ("f(a + b)\n", "f($X)", R, "g($X, -$X)", "g(a + b, -(a + b))\n"),
    "attribute of a number": ("y = a.real\n", "a", R, "1", "y = (1).real\n"),
    "tuple as an argument": ("f(a)\n", "a", R, "1, 2", "f((1, 2))\n"),
    "glued to a keyword": ("y = not'a'\n", "'a'", R, "b", "y = not(b)\n"),
    "sole generator": ("f(x for x in y)\n", "(x for x in y)", R, "[1]", "f([1])\n"),
    "generator in a run": (
        "f(x for x, _ in y)\n",
        "f($$$A)",
        R,
        "f($$$A, k=1)",
        "f((x for x, _ in y), k=1)\n",
    ),
    "comment in an operand": ("f(a, b)\n", "a", R, "c  # why", "f((\n    c  # why\n), b)\n"),
    "layout does not count": ("f(\n  'a',  # c\n  (b),\n)\n", 'f("a", b)', R, "g()", "g()\n"),
    "operand added": ("y = a and b\n", "$$$A and b", R, "$$$A and b and c", "y = a and b and c\n"),
    "operand in a spread chain": (
        "if (\n    (a or z)  # one\n    # on b\n    and b\n    and d\n):\n    x\n",
        "$$$A and b and $$$B",
        R,
        "$$$A and b and c and $$$B",
        "if (\n    (a or z)  # one\n    # on b\n    and b\n    and c\n    and d\n):\n    x\n",
    ),
    "operators at the line ends": (
        "y = (a or  # one\n     b)\n",
        "y = $$$A or b",
        R,
        "y = $$$A or c",
        "y = (\n    a  # one\n    or c\n)\n",
    ),
    "one operand is left": (
        "f(k=a and b)\n",
        "f(k=$$$A and b and $$$B)",
        R,
        "f(k=$$$A and $$$B)",
        "f(k=a)\n",
    ),
    "no second pair of brackets": (
        "f(\n    a\n)\n",
        "a",
        R,
        "(\n    b\n    + c\n)",
        "f(\n    b\n    + c\n)\n",
    ),
    "not in strings": (
        "# f()\ns = 'f()'\nt = f'{f()}'\nf()\n",
        "f()",
        R,
        "g()",
        "# f()\ns = 'f()'\nt = f'{f()}'\ng()\n",
    ),
    "an f-string whole": ("x = f'{a} b'\n", 'f"{a} b"', R, "f'{a!r} b'", "x = f'{a!r} b'\n"),
    "dollar in a string": ("x = '$A'\n", "x = '$A'", R, "x = '$B'", "x = '$B'\n"),
    "one is not true": ("f(1)\nf(True)\nf(1.0)\n", "f(True)", R, "g()", "f(1)\ng()\nf(1.0)\n"),
    "repeated variable": ("f(a, b)\nf(c, c)\n", "f($X, $X)", R, "g($X)", "f(a, b)\ng(c)\n"),
    "anonymous variables": ("f(a, b)\n", "f($_, $_)", R, "g()", "g()\n"),
    "non-ASCII before": ("s = 'é😀'; f(a)\n", "f(a)", R, "f(b)", "s = 'é😀'; f(b)\n"),
    "trailing comment stays": ("x = 1  # one\n", "x = 1", R, "x = 2", "x = 2  # one\n"),
    "one-line suite, in place": ("if x: y = 1\n", "y = 1", R, "y = 2", "if x: y = 2\n"),
    "one-line suite, opened": (
        "if x: y()  # c\nz()\n",
        "y()",
        A,
        "w()",
        "if x:\n    y()  # c\n    w()\nz()\n",
    ),
    "one-line suite, emptied": ("if x: y()\n", "y()", R, "", "if x: pass\n"),
    "semicolons": (
        "def f():\n  a(); b(); c()\n",
        "b()",
        R,
        "if k:\n    b()",
        "def f():\n  a()\n  if k:\n    b()\n  c()\n",
    ),
    "semicolon deletion": ("a(); b()\n", "a()", R, "", "b()\n"),
    "elif test": (
        "if a:\n    x\nelif b:\n    y\n",
        "b",
        R,
        "b and c",
        "if a:\n    x\nelif b and c:\n    y\n",
    ),
    "elif stays elif": (
        "if a:\n    x\nelif b:\n    y\n",
        "elif b:\n    $$$B",
        R,
        "elif c:\n    z\nelif b:\n    $$$B",
        "if a:\n    x\nelif c:\n    z\nelif b:\n    y\n",
    ),
    "before an elif": (
        "if a:\n    x\nelif b:\n    y\n",
        "if b:\n    y",
        B,
        "b = 1",
        "if a:\n    x\nelse:\n    b = 1\n    if b:\n        y\n",
    ),
    "elif deleted": ("if a:\n    x\nelif b:\n    y\nz\n", "if b: y", R, "", "if a:\n    x\nz\n"),
    "else run holds an elif": (
        "if a:\n    x\nelif b:\n    y\n",
        "if a:\n    $$$B\nelse:\n    $$$E",
        R,
        "if k:\n    $$$B\nelse:\n    $$$E",
        "if k:\n    x\nelif b:\n    y\n",
    ),
    "else run is empty": (
        "if a:\n    x\n",
        "if a:\n    $$$B\nelse:\n    $$$E",
        R,
        "if k:\n    $$$B\nelse:\n    $$$E",
        "if k:\n    x\n",
    ),
    "only statement deleted": ("def f():\n    a()\nb()\n", "a()", R, "", "def f():\n    pass\nb()\n"),
    "statement deleted": ("a()\nb()\nc()\n", "b()", R, "", "a()\nc()\n"),
    "before its comment": ("a()\n# on b\nb()\n", "b()", B, "n()", "a()\nn()\n# on b\nb()\n"),
    "below the file's header": ("#!/bin/x\nb()\n", "b()", B, "n()", "#!/bin/x\nn()\nb()\n"),
    "no final newline": ("a()", "a()", A, "b()\n", "a()\nb()"),
    "after a block": ("if a:\n    x\ny\n", "if a:\n    $$$B", A, "n()", "if a:\n    x\nn()\ny\n"),
    "beside the enclosing statement": ("x = f(1)\n", "f(1)", B, "n = 1", "n = 1\nx = f(1)\n"),
    "before decorators": ("@d\ndef f(): pass\n", "def f(): $$$B", B, "n = 1", "n = 1\n@d\ndef f(): pass\n"),
    "decorators stay": (
        "@d  # why\n@e(1)\ndef f(a):\n    # c\n    return a\n",
        "def f($$$P):\n    $$$B",
        R,
        "def f($$$P, b=0):\n    $$$B",
        "@d  # why\n@e(1)\ndef f(a, b=0):\n    # c\n    return a\n",
    ),
    "decorated deletion": ("@d\ndef f(): pass\ndef g(): pass\n", "def f(): pass", R, "", "def g(): pass\n"),
    "keyword-only parameters": (
        "def f(a, /, *, b=1, **k): pass\n",
        "def f($$$A, b=1, $$$B): pass",
        R,
        "def f($$$A, b=1, c=2, $$$B): pass",
        "def f(a, /, *, b=1, c=2, **k): pass\n",
    ),
    "wrapping keeps strings and comments": (
        "def f():\n    with a:\n        s = '''x\n  y'''  # c\n",
        "with a:\n    $$$B",
        R,
        "if k:\n    with a:\n        $$$B",
        "def f():\n    if k:\n        with a:\n            s = '''x\n  y'''  # c\n",
    ),
    "new multi-line string": (
        "if a:\n    x\n",
        "x",
        A,
        "s = '''1\n2'''",
        "if a:\n    x\n    s = '''1\n2'''\n",
    ),
    "indented patch code": (
        "if a:\n  x\n",
        "    x\n",
        A,
        "    if b:\n        y\n",
        "if a:\n  x\n  if b:\n    y\n",
    ),
    "tabs": ("def f():\n\ta()\n", "a()", A, "if b:\n    c()", "def f():\n\ta()\n\tif b:\n\t\tc()\n"),
    "CRLF": ("if a:\r\n    x\r\ny\r\n", "x", A, "# c\nz", "if a:\r\n    x\r\n    # c\r\n    z\r\ny\r\n"),
    "form feed": ("a()\n\f\nb()\n", "b()", A, "c()", "a()\n\f\nb()\nc()\n"),
    "empty runs": ("f(x)\n", "f($$$A, x, $$$B)", R, "f($$$A, y, $$$B)", "f(y)\n"),
    "tuple of one": ("t = (a, b)\n", "($$$A, b)", R, "($$$A,)", "t = (a,)\n"),
    "lambda among arguments": (
        "f(lambda a, b: 1, x)\n",
        "f($$$A, x)",
        R,
        "f(y, $$$A)",
        "f(y, lambda a, b: 1)\n",
    ),
    "dictionary keeps its layout": (
        "d = {\n    # first\n    'a': 1,  # one\n\n    'b': 2,  # two\n    **c,\n}\n",
        "{$$$A, 'b': 2, $$$B}",
        R,
        "{$$$A, 'b': 2, 'n': 0, $$$B}",
        "d = {\n    # first\n    'a': 1,  # one\n\n    'b': 2,  # two\n    'n': 0,\n    **c,\n}\n",
    ),
    "arguments keep their layout": (
        "if k:\n    f(\n        a,\n        b=1,\n    )\n",
        "f($$$A)",
        R,
        "f(\n    $$$A,\n    # why\n    c=2,\n)",
        "if k:\n    f(\n        a,\n        b=1,\n        # why\n        c=2,\n    )\n",
    ),
    "imported names": (
        "from m import (\n    a,  # c\n    b,\n)\n",
        "from m import $$$N",
        R,
        "from m import $$$N, z",
        "from m import (\n    a,  # c\n    b,\n    z,\n)\n",
    ),
    "context keeps its comments": (
        "a( 1 )  # c\n# d\nb()\n",
        "a(1)\nb()",
        R,
        "a(1)\nn()",
        "a( 1 )  # c\n# d\nn()\n",
    ),
    "run between statements": ("a\n# c\nm\nb\n", "a\n$$$M\nb", R, "x\n$$$M\ny", "x\n# c\nm\ny\n"),
    "in an except clause": (
        "try:\n    a\nexcept E:\n    b\n",
        "E",
        R,
        "E, F",
        "try:\n    a\nexcept (E, F):\n    b\n",
    ),
    "a star in an index, as Python 3.10 needs it": ("y = x[i]\n", "i", R, "*a, b", "y = x[(*a, b)]\n"),
    "in a case": (
        "match a:\n    case 1:\n        b\n",
        "b",
        A,
        "c",
        "match a:\n    case 1:\n        b\n        c\n",
    ),
    "anchor inside a capture": ("f(g(1))\n", "g($X)", R, "f($X)", "f(f(1))\n"),
    "argument removed": ("f(a, b)\n", "f(a, $$$R)", R, "f($$$R)", "f(b)\n"),
}


@pytest.mark.parametrize("case", PAIRS.values(), ids=PAIRS)
def test_before_and_after(case):
    *edit, after = case
    assert rewrite(*edit) == after


@pytest.mark.parametrize("case", [c for c in PAIRS.values() if "\r" not in c[0] and "\n" in c[0]])
def test_crlf_gives_the_same_result(case):
    code, *edit, after = case
    assert rewrite(code.replace("\n", "\r\n"), *edit) == after.replace("\n", "\r\n")


ACCESSORS = """class C:
    @property
    def x(self):
        return self._x
    @x.setter
    def x(self, v):
        self._x = v
self._x
"""


def test_a_scope_covers_all_that_share_its_name():
    assert "self._x = v + 1" in rewrite(ACCESSORS, "self._x = v", R, "self._x = v + 1", "C.x")
    with pytest.raises(Ambiguous):
        rewrite(ACCESSORS, "self._x", R, "self._y", "C.x")
    assert rewrite(ACCESSORS, "self._x", R, "self._y", "C.x@setter") == ACCESSORS.replace("_x = v", "_y = v")


def test_a_match_does_not_reach_out_of_its_scope():
    with pytest.raises(Drifted):
        rewrite("def f(): pass\nx = 1\n", "def f(): pass\nx = 1", R, "", "f")


@pytest.mark.parametrize(
    ("failure", "edit"),
    [
        (Ambiguous, ("f()\nf()\n", "f()", R, "g()")),
        (Ambiguous, ("f(x, x)\n", "f($$$A, x, $$$B)", R, "g($$$A)")),
        (Drifted, ("f(*a)\n", "f($X)", R, "g($X)")),
        (Drifted, ("a()\n", "b()", R, "")),
        (Drifted, ("y = b\n", "a", R, "b")),
        (Drifted, ("f(a) + 2\n", "f(a) + 1", R, "f(a)")),
        (Drifted, ("n = c.hidden * 2\n", "c.layers * 2", R, "c.hidden")),
        (Drifted, ("n = int(size(b), base=2)\n", "int(len(a), base=2)", R, "size(b)")),
        (Drifted, ("n = -c.rows[1:]\n", "-c.old[1:]", R, "c.rows")),
        (Drifted, ("f(k=2)\n", "f($$$A, k=1, $$$B)", R, "f($$$A, $$$B)")),
        (Unwritable, ("x = f()\n", "f()", R, "")),
        (Unwritable, ("x = f()\n", "f()", R, "y = 1")),
        (Drifted, ("y = a or b\n", "$$$A and b", R, "$$$A and c")),
        (Unwritable, ("y = a and b\n", "$$$A and b", R, "f($$$A)")),
        (Unwritable, ("y = a and b\n", "$$$A and a and b and $$$B", R, "$$$A and $$$B")),
        (Unwritable, ("x = 1\n", "x", R, "f()")),
        (Unwritable, ("x = [f(1), f(3)]\n", "f(1)", A, "f(2)")),
        (Unwritable, ("if f():\n    x\n", "f()", A, "y = 1")),
        (Unwritable, ("f(a)\n", "f($$$A)", R, "if k:\n    $$$A")),
    ],
)
def test_refusals(failure, edit):
    with pytest.raises(failure):
        rewrite(*edit)


@pytest.mark.parametrize(
    "edit",
    [
        ("a()\n", "a()", A, "b()"),
        ("a()\n", "a()", B, "b()\nc()"),
        ("a()\n", "a()", A, "if k:\n    a()"),
        ("a()\n", "a()", B, "# a note"),
        ("x = f(1)\n", "x = f($A)", A, "check($A)"),
        ("f(a)\n", "f(a)", R, "f(a, b)"),
        ("f(a)\n", "f(a)", R, "g(f(a))"),
        ("y = a and b\n", "$$$A and a and $$$B", R, "$$$A and a and c and $$$B"),
        ("f(a)\n", "f($$$A)", R, "f($$$A, k=1)"),
        ("def f(): pass\n", "def f(): pass", R, "@d\ndef f(): pass"),
    ],
)
def test_a_result_that_is_already_there_is_left_alone(edit):
    code, *rest = edit
    assert rewrite(rewrite(code, *rest), *rest) is None


def test_a_pattern_with_too_many_ways_to_match_is_refused():
    runs = ", ".join(f"$$$R{n}" for n in range(12))
    with pytest.raises(PatchkitError, match="steps"):
        rewrite(f"f(b, {', '.join('a' * 200)})\n", f"f({runs}, b)", R, "g()")


def test_text_anchors_ignore_only_line_endings():
    edit = Edit("vllm/a.jinja", R, "a\nc\n", "a\nb\n", by_text=True)
    assert rewrite_by_text(Document("x\r\na\r\nb\r\n"), edit).text == "x\r\na\r\nc\r\n"
    assert rewrite_by_text(Document("a\nc\n"), edit) is None
    with pytest.raises(Drifted):
        rewrite_by_text(Document("a\n b\n"), edit)
    with pytest.raises(Ambiguous):
        rewrite_by_text(Document("aaa"), edit._replace(find="aa"))


@pytest.mark.parametrize("head", [b"\xef\xbb\xbfs = '\xc3\xa9'\n", b"# coding: latin-1\ns = '\xe9'\n"])
def test_the_encoding_stays(head):
    document = Document.from_bytes(head + b"a()\n", "vllm/a.py")
    assert (
        rewrite_by_syntax(document, Edit("vllm/a.py", R, "b()", "a()")).document.to_bytes() == head + b"b()\n"
    )
