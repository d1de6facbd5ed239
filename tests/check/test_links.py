"""Before and after cases for the link check. Python itself confirms each one by running the package.

In a case, `== path` starts a file of the package `pkg` (`a.py` at first), `#+` ends a line that the change
adds, and `#-` one that it removes. Running means importing every module and calling each `run()`.
"""

import ast
import importlib
import sys
import textwrap

import pytest

from benchmarks.link_check import Files, sharing_nodes
from patchkit.check.links import link_problems

LIB = """
    == lib.py
    import dataclasses, functools, typing
    LIMIT = 1
    def f(a, b=0, *, c=0): pass
    def strict(a, /): pass
    def loose(a, **options): pass
    @functools.lru_cache(maxsize=2)
    def cached(a): pass
    def lenient(function): return lambda *args, **kwargs: None
    @lenient
    def wrapped(): pass
    class Base:
        def __init__(self, size): pass
        def step(self, count): pass
        @classmethod
        def make(cls, size): pass
        @staticmethod
        def helper(size): pass
    @dataclasses.dataclass
    class Meta:
        rows: int
        cols: int = 0
        seen: list = dataclasses.field(init=False)
        kind: typing.ClassVar[str]
    class Pair(typing.NamedTuple):
        left: int
        right: int = 0
"""
ENVS = """
    == envs.py
    TABLE = {"OLD": 1}
    def __getattr__(name):
        "Lazy."
        if name in TABLE:
            return TABLE[name]
        raise AttributeError(name)
"""


def states(case):
    before, after, path = {}, {}, "pkg/a.py"
    for line in textwrap.dedent(case).strip("\n").splitlines():
        if line.startswith("== "):
            path = f"pkg/{line[3:]}"
            continue
        for files, absent in ((before, "#+"), (after, "#-")):
            if not line.endswith(absent):
                files[path] = files.get(path, b"") + line.encode() + b"\n"
    return [{"pkg/__init__.py": b"", **files} for files in (before, after)]


def changed_between(before, after):
    return [path for path in {*before, *after} if before.get(path) != after.get(path)]


def problems(case):
    """The verdict, which must not depend on whether the trees share nodes."""
    old, new = states(case)
    changed = changed_between(old, new)
    assert changed
    before = Files(old)
    verdict = link_problems(before, Files(new), changed)
    assert link_problems(before, sharing_nodes(before, Files(new), changed), changed) == verdict
    return [f"{file}: {message}" for file, message in verdict]


def crash(files, folder):
    """The exception that running the package raises, if any."""
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    sys.path.insert(0, str(folder))
    try:
        for path in files:
            module = importlib.import_module(
                path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            )
            vars(module).get("run", int)()
    except (NameError, ImportError, AttributeError, TypeError) as error:
        return error
    finally:
        sys.path.remove(str(folder))
        for name in [name for name in sys.modules if name.partition(".")[0] == "pkg"]:
            del sys.modules[name]
    return None


def adding(code, context=""):
    """A case that adds statements to a function, which can see the whole of lib.py."""
    added = "".join(f"        {line}  #+\n" for line in textwrap.dedent(code).strip("\n").splitlines())
    head = "\n    import contextlib, inspect, sys\n    from pkg import lib\n    from pkg.lib import *\n"
    return f"{head}    def run():\n        given = {{}}\n{added}{LIB}{context}"


def subclass(code):
    """A case that adds one line to a method of a subclass of `Base`."""
    return f"""
    from .lib import Base
    class Worker(Base):
        def __init__(self):
            self.hook: object = print
            {code}  #+
        def own(self, a): pass
    def run(): Worker()
    {LIB}"""


BROKEN = {
    "undefined name": (adding("print(nothing)"), "in run: `nothing` is not defined"),
    "undefined in an f-string": (adding("f'{nothing}'"), "`nothing` is not defined"),
    "comprehension variable outside": (adding("[i for i in 'a']; print(i)"), "`i` is not defined"),
    "comprehension's own first iterable": (adding("[i for i in i]"), "`i` is not defined"),
    "name that getattr also reads": (adding("getattr(given, 'size', 0) or size"), "`size` is not defined"),
    "augmented before bound": (adding("total += 1"), "`total` is used before it is bound"),
    "class variable in a method": ("""
    class C:
        size = 1
        def get(self):
            print(size)  #+
            return 0
    def run(): C().get()
    """, "in C.get: `size` is not defined"),
    "local import shadows an earlier use": ("""
    import os
    def run():
        os.getcwd()
        import os  #+
    """, "`os` is used before it is bound"),
    "binding moved below its use": ("""
    def run():
        size = 1  #-
        print(size)
        size = 1  #+
    """, "`size` is used before it is bound"),
    "module-level use before the import": ("""
    HERE = os.sep  #+
    import os
    """, "at module level: `os` is used before it is bound"),
    "typing-only name at run time": ("""
    import typing
    if typing.TYPE_CHECKING:
        from os import PathLike
    def run():
        isinstance(1, PathLike)  #+
        return 0
    """, "`PathLike` is defined only under TYPE_CHECKING"),
    "import moved under TYPE_CHECKING": ("""
    from typing import TYPE_CHECKING
    import os  #-
    if TYPE_CHECKING:  #+
        import os  #+
    def run(): os.getcwd()
    """, "in run: `os` is defined only under TYPE_CHECKING"),
    "typing-only member": ("""
    from .b import os  #+
    == b.py
    from typing import TYPE_CHECKING
    if TYPE_CHECKING:
        import os
    """, "pkg.b defines `os` only under TYPE_CHECKING"),
    "missing module": (adding("import pkg.gone.deeper"), "there is no module pkg.gone.deeper"),
    "missing relative module": (adding("from .gone import x"), "there is no module pkg.gone"),
    "relative import above the package": (adding("from ... import x"), "there is no module ..."),
    "missing member": (adding("from pkg.lib import gone"), "pkg.lib has no `gone`"),
    "missing submodule": (adding("from . import gone"), "pkg has no `gone`"),
    "missing attribute": (adding("lib.GONE"), "pkg.lib has no `GONE`"),
    "missing attribute by full name": (adding("import pkg.lib; pkg.lib.gone()"), "pkg.lib has no `gone`"),
    "missing from a lazy table": (adding("import pkg.envs as envs; envs.NEW", ENVS), "pkg.envs has no `NEW`"),
    "name left out of __all__": ("""
    from .b import *
    print(hidden)  #+
    == b.py
    __all__ = ["shown"]
    shown = hidden = 1
    """, "`hidden` is not defined"),
    "unknown keyword": (adding("f(1, d=2)"), "in run: f() in pkg.lib has no keyword `d`"),
    "unknown keyword beside **": (adding("f(1, d=2, **given)"), "has no keyword `d`"),
    "too many": (adding("lib.f(1, 2, 3)"), "takes at most 2 positional arguments, not 3"),
    "too few": (adding("f(c=1)"), "needs the argument `a`"),
    "twice": (adding("f(1, a=1)"), "gets `a` both by position and by keyword"),
    "positional only": (adding("strict(1, a=1)"), "has no keyword `a`"),
    "through a cache": (adding("cached(1, b=1)"), "cached() in pkg.lib has no keyword `b`"),
    "through a renaming re-export": (
        adding("from pkg.sub import g; g(1, d=1)", "    == sub/__init__.py\n    from ..lib import f as g"),
        "f() in pkg.lib has no keyword `d`",
    ),
    "constructor": (adding("Base(1, color=2)"), "Base() in pkg.lib has no keyword `color`"),
    "constructor while another is replaced": (
        adding("Meta.__init__ = print; Base(1, color=2)"), "Base() in pkg.lib has no keyword `color`"
    ),
    "class method": (adding("Base.make(1, 2)"), "Base.make() in pkg.lib takes at most 1 positional"),
    "missing class method": (adding("Base.gone()"), "Base in pkg.lib has no `gone`"),
    "dataclass field": (adding("Meta(cols=1)"), "Meta() in pkg.lib needs the argument `rows`"),
    "dataclass field outside init": (adding("Meta(1, seen=[])"), "has no keyword `seen`"),
    "named tuple": (adding("Pair(1, middle=2)"), "has no keyword `middle`"),
    "own method": (subclass("self.own(1, b=2)"), "Worker.__init__: Worker.own() in pkg.a has no keyword"),
    "inherited method": (subclass("self.step()"), "Base.step() in pkg.lib needs the argument `count`"),
    "static method on self": (subclass("self.helper(1, 2)"), "takes at most 1 positional argument"),
    "super": (subclass("super().__init__(1, color=2)"), "Base.__init__() in pkg.lib has no keyword `color`"),
    "missing method": (subclass("self.gone()"), "Worker in pkg.a has no `gone`"),
    "missing super method": (subclass("super().own(1)"), "no base of Worker in pkg.a has `own`"),
    "unrelated handler": (adding("try: import pkg.gone\nexcept KeyError: pass"), "no module pkg.gone"),
    "handler that raises again": (adding("try: f(d=1, a=1)\nexcept Exception: raise"), "no keyword `d`"),
    "guard removed": ("""
    try:  #-
        import pkg.gone  #-
    except ImportError:  #-
        pass  #-
    import pkg.gone  #+
    """, "there is no module pkg.gone"),
    "local removed": ("""
    def run():
        size = 1  #-
        def inner(): return size
        inner()
    """, "in run.inner: `size` is not defined"),
    "walrus removed": ("""
    def run():
        print(size := 1)  #-
        print(size)
    """, "`size` is not defined"),
    "parameter removed": ("""
    def run(size=1):  #-
    def run():  #+
        print(size)
    """, "`size` is not defined"),
    "import removed": ("""
    import os  #-
    def run(): os.getcwd()
    """, "in run: `os` is not defined"),
    "star import removed": ("""
    from os import *  #-
    def run(): getcwd()
    """, "`getcwd` is not defined"),
    "function removed that another module imports": ("""
    from .b import (
        kept,  # (a bracket in a comment)
        went as renamed,
    )
    == b.py
    kept = 1
    def went(): pass  #-
    """, "pkg/a.py: at module level: pkg.b has no `went`"),
    "function removed behind a star re-export": ("""
    from pkg import sub as short
    def run(): short.went()
    == sub/__init__.py
    from .b import *
    == sub/b.py
    kept = 1
    def went(): pass  #-
    """, "pkg/a.py: in run: pkg.sub has no `went`"),
    "name dropped from __all__": ("""
    from .b import *
    def run(): went
    == b.py
    __all__ = ["went"]  #-
    __all__ = []  #+
    went = 1
    """, "pkg/a.py: in run: `went` is not defined"),
    "key dropped from a lazy table": (
        "\n    from . import envs\n    def run(): envs.OLD"
        + ENVS.replace("1}", "1}  #-\n    TABLE = {'NEW': 1}  #+"),
        "pkg/a.py: in run: pkg.envs has no `OLD`",
    ),
    "file removed": ("""
    from .b import x
    == b.py
    x = 1  #-
    """, "pkg/a.py: at module level: there is no module pkg.b"),
    "submodule removed": ("""
    from pkg import (
        b,
    )
    == b.py
    x = 1  #-
    """, "pkg has no `b`"),
    "signature changed under a caller": ("""
    from .b import renamed
    def run(): renamed(old=1)
    == b.py
    from .c import f as renamed
    == c.py
    def f(old): pass  #-
    def f(new=0): pass  #+
    """, "pkg/a.py: in run: f() in pkg.c has no keyword `old`"),
    "import turned to another function": ("""
    from .lib import loose as f  #-
    from .lib import f  #+
    def run(): f(1, d=1)
    """ + LIB, "f() in pkg.lib has no keyword `d`"),
    "required field added": ("""
    from .b import Meta
    class Child(Meta): pass
    def run(): Child(rows=1)
    == b.py
    from dataclasses import dataclass
    @dataclass
    class Meta:
        rows: int
        cols: int  #+
    """, "pkg/a.py: in run: Child() in pkg.a needs the argument `cols`"),
    "method changed under a grandchild": ("""
    from .b import Middle
    class Child(Middle):
        def go(self): self.step()
    def run(): Child().go()
    == b.py
    from . import c
    class Middle(c.Base): pass
    == c.py
    class Base:
        def step(self): pass  #-
        def step(self, count): pass  #+
    """, "pkg/a.py: in Child.go: Base.step() in pkg.c needs the argument `count`"),
    "method removed": ("""
    class C:
        def step(self): pass  #-
        def go(self): self.step()
    def run(): C().go()
    """, "in C.go: C in pkg.a has no `step`"),
    "new method hides an inherited one": ("""
    from .lib import Base
    class C(Base):
        def __init__(self): self.step(1)
        def step(self): pass  #+
    def run(): C()
    """ + LIB, "C.step() in pkg.a takes at most 0 positional arguments"),
    "base removed": ("""
    from .lib import Base
    class C(Base):  #-
    class C:  #+
        def __init__(self): self.step(1)
    def run(): C()
    """ + LIB, "C in pkg.a has no `step`"),
}  # fmt: skip

SOUND = {
    "every way to bind": adding("""
        for a, (b, *c) in [(1, (2, 3))]: pass
        with contextlib.nullcontext(sys) as d, contextlib.nullcontext(d.path): pass
        try: 1 / 0
        except ZeroDivisionError as e: print(e)
        match [1, {}]:
            case [g, {**h}] as i: print(g, h, i)
        [j := k for k in "a"]
        print(a, b, c, j, lambda m, *n: (m, n, later), __file__, __name__)
        later = 1
    """),
    "bound on an earlier turn of a loop": adding("for i in (0, 1):\n    if i: print(last)\n    last = i"),
    "global and nonlocal": adding("""
        def inner():
            global made
            nonlocal late
            made = late = 1
        inner()
        print(made, late)
        late = 2
    """),
    "class body falls back on a global": adding("class C:\n    sys = sys\n    sizes = [n for n in sys.path]"),
    "annotation of a local": adding("size: Nothing = 1"),
    "lazy annotations": """
    from __future__ import annotations
    def f(a: Nothing) -> Nothing: pass  #+
    """,
    "only for the type checker": """
    from typing import TYPE_CHECKING
    if TYPE_CHECKING:  #+
        from pkg.gone import Thing  #+
    def f(a: "Thing"): pass  #+
    """,
    "dead code": adding("if False: nothing\nreturn\nnothing"),
    "guarded": adding("try: from pkg.lib import gone\nexcept ImportError: gone = None"),
    "fallback import": adding("try: from pkg.lib import f\nexcept ImportError: from pkg.old import f"),
    "call that needs the guarded import": adding("""
        try:
            from pkg.new import Option
            f(1, option=Option)
        except ImportError: pass
        else: f(1, other=1)
    """),
    "flag from a guarded import": """
    from .lib import f
    try: from .lib import Option
    except ImportError: Option = None
    def run():
        if Option is None: return  #+
        f(1, option=Option)  #+
        return
    """ + LIB,
    "suppressed": adding("with contextlib.suppress(AttributeError): lib.gone"),
    "attempted keyword": adding("try: f(1, d=1)\nexcept TypeError: f(1)"),
    "broad attempt": adding("try: f(1, d=1)\nexcept Exception: f(1)"),
    "probed attribute": adding("known = hasattr(lib, 'gone')\nknown and lib.gone"),
    "probed sibling": adding("if hasattr(lib, 'Option'): f(1, option=1)"),
    "probed keyword": adding("known = inspect.signature(f).parameters\nif 'd' in known: f(1, d=1)"),
    "probed name": adding("if 'nothing' in globals(): nothing"),
    "version test": adding("if sys.version_info < (3,): unicode\nf(d=1) if sys.version_info < (3,) else 0"),
    "good calls": adding("""
        f(1, 2, c=3), f(*[1]), f(**{"a": 1}), loose(1, other=2), wrapped(1, 2, c=3), cached.cache_clear()
        Base.make(1), Base.helper(1), Base.step(None, 1), Base.mro(), Meta(1, 2), Pair(1), Pair._make((1, 2))
    """),
    "good method calls": subclass("super().__init__(1); self.hook(1, 2); self.make(1); self.helper(1)"),
    "local shadows the import": adding("(f := dict)(d=1)"),
    "global rebound in a function": """
    def f(): pass
    def run():
        global f
        f = dict
        use()
    def use():
        f(d=1)  #+
        return
    """,
    "defined twice": """
    import os
    if os.sep:
        def f(d): pass
    else:
        def f(): pass
    f(d=1)  #+
    """,
    "overridden by a later star import": """
    def f(): pass
    from .lib import *
    f(1)  #+
    """ + LIB,
    "star import of another package": "\n    from os import *\n    getcwd()  #+",
    "lazy table": adding("from pkg.envs import OLD", ENVS),
    "lazy table that grows": adding("from pkg.envs import NEW", ENVS + "    TABLE['NEW'] = 2"),
    "any __getattr__": adding("from pkg.b import x", "    == b.py\n    def __getattr__(name): return []"),
    "made-up globals": adding("from pkg.b import x", "    == b.py\n    globals().update(x=1)"),
    "__all__ that grows": """
    from .b import *
    print(late)  #+
    == b.py
    __all__ = []
    __all__.append("late")
    late = 1
    """,
    "module put into sys.modules": adding(
        "import pkg.b.virtual", "    == b.py\n    import sys\n    sys.modules['pkg.b.virtual'] = sys"
    ),
    "attribute set from outside": adding("lib.extra = 1\nprint(lib.extra, lib.__file__, lib.__dict__)"),
    "folder without __init__": adding("from pkg.space import b", "    == space/b.py\n    x = 1"),
    "submodule bound by its import": """
    == __init__.py
    from .b import x
    print(b.x)  #+
    == b.py
    x = 1
    """,
    "function named as its module": adding(
        "from pkg.sub import g; g.__call__(); g()",
        "    == sub/__init__.py\n    from .g import g\n    == sub/g.py\n    def g(): pass",
    ),
    "constructors that others control": adding("""
        class Swapped:
            def __new__(cls, **options): return 0
            def __init__(self): pass
        class Maker(type):
            def __call__(cls, **options): pass
        class Made(metaclass=Maker): pass
        class Heir(Made): pass
        @lenient
        class Decorated: pass
        class Foreign(dict): pass
        Swapped(a=1), Heir(a=1), Decorated(a=1), Foreign(a=1)
    """),
    "dataclass inheritance": adding("""
        @dataclasses.dataclass(kw_only=True)
        class More(Meta):
            cols: int
            depth: int
        More(1, depth=2)
    """),
    "replaced members": adding("Base.__init__ = Base.make = lambda *a, d: None; Base(d=1); Base.make(d=1)"),
    "diamond": adding("""
        class Left(Base): pass
        class Right(Base):
            def __init__(self, size, color): pass
        class Both(Left, Right): pass
        Both(1, color=2)
    """),
    "subclass elsewhere takes the keyword": """
    class Base:
        def step(self): pass
        def go(self):
            self.step(fast=True); self.supplied()  #+
            return
    == b.py
    from .a import Base as Parent
    class Child(Parent):
        def step(self, fast): pass
        def __init__(self): self.supplied = print
    def run(): Child().go()
    """,
    "method supplied from outside": """
    class C:
        def go(self):
            self.hook()  #+
            return
    == b.py
    from .a import C
    def run():
        c = C()
        c.hook = print
        c.go()
    """,
    "unused function removed": """
    from .c import went
    == b.py
    kept = 1
    def went(): pass  #-
    == c.py
    def went(): pass
    """,
    "removed import leaves a builtin": "\n    from io import open  #-\n    def run(): print(open)",
    "function and its caller changed together": """
    from .b import f
    f(1)  #-
    f(1, 2)  #+
    == b.py
    def f(a): pass  #-
    def f(a, b): pass  #+
    """,
}  # fmt: skip


@pytest.mark.parametrize(("case", "message"), BROKEN.values(), ids=BROKEN)
def test_reports_what_would_crash(case, message, tmp_path):
    before, after = states(case)
    assert crash(before, tmp_path / "before") is None
    assert crash(after, tmp_path / "after") is not None
    [problem] = problems(case)
    assert message in problem


@pytest.mark.parametrize("case", SOUND.values(), ids=SOUND)
def test_leaves_working_code_alone(case, tmp_path):
    assert crash(states(case)[1], tmp_path) is None
    assert problems(case) == []


@pytest.mark.parametrize(
    "case",
    [
        adding("print(PythonFinalizationError, ExceptionGroup)"),
        adding("import torch.gone; from numpy import gone; torch.gone(1)"),
        adding("import pkg._rocm_C"),
        adding("from pkg.fast import x", "    == fast.abi3.so\n    binary"),
        adding("from pkg.newer import x", "    == newer.py\n    syntax of a later Python"),
        adding("if lib.LIMIT and given.has_kernels(): import pkg.kernels"),
        "\n    == notes.txt\n    nothing()  #+",
    ],
)
def test_leaves_alone_what_the_source_cannot_tell(case):
    assert problems(case) == []


def test_reports_an_annotation_that_is_evaluated_before_python_3_14():
    case = "from __future__ import annotations  #-\ndef f(a: Nothing): pass"
    assert problems(case) == ["pkg/a.py: at module level: `Nothing` is not defined"]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax needs Python 3.12")
def test_type_parameters_are_bound():
    case = (
        "type Alias[U] = Later[U]  #+\nclass C[T](list[T]):  #+\n    def f[V](self, a: V): T, V, W, Alias  #+"
    )
    assert problems(case) == ["pkg/a.py: in C.f: `W` is not defined"]


def test_a_safety_net_does_not_hide_a_wrong_call():
    [problem] = problems(adding("try:\n    print()\n    f(1, d=1)\nexcept Exception: pass"))
    assert "has no keyword `d`" in problem


@pytest.mark.parametrize(
    "case",
    [
        "def f():\n    print(nothing)  #-\n    print(nothing, 1)  #+",
        "def old():  #-\ndef new():  #+\n    nothing",
        "def f(): nothing  #-\n== b.py\ndef f(): nothing  #+",
    ],
    ids=["edited", "function renamed", "file renamed"],
)
def test_a_fault_that_was_there_does_not_count(case):
    assert problems(case) == []


def test_a_second_use_of_an_old_fault_counts():
    assert problems("def f(): nothing\ndef g(): nothing  #+") == ["pkg/a.py: in g: `nothing` is not defined"]


def test_lists_every_problem_once():
    assert problems(adding("one, one, two\nimport pkg.gone")) == [
        "pkg/a.py: in run: `one` is not defined",
        "pkg/a.py: in run: `two` is not defined",
        "pkg/a.py: in run: there is no module pkg.gone",
    ]


def test_ends_on_cycles_and_long_chains():
    chain = "".join(f"== m{n}.py\nfrom .m{n + 1} import f, C as B\nclass C(B): pass\n" for n in range(600))
    cycle = "== x.py\nfrom .y import *\nclass X(Y): pass\n== y.py\nfrom .x import *\nclass Y(X): pass\n"
    added = "from .m0 import f, C  #+\nfrom .x import X, g  #+\nf(1), C(1), X(1), g(1), nothing  #+\n"
    assert problems(added + chain + cycle) == ["pkg/a.py: at module level: `nothing` is not defined"]


def test_walks_trees_deeper_than_the_recursion_limit():
    tree = ast.parse("def f():\n    nothing")
    [function] = tree.body
    for _ in range(2 * sys.getrecursionlimit()):
        function.body[0] = ast.Expr(ast.UnaryOp(ast.Not(), function.body[0].value))
    for _ in range(2 * sys.getrecursionlimit()):
        function.body = [ast.If(ast.Name("f", ast.Load()), [ast.Pass()], function.body)]
    before = Files({"pkg/a.py": b""})
    [problem] = link_problems(before, Files(before.files, {"pkg/a.py": tree}), ["pkg/a.py"])
    assert problem.message == "in f: `nothing` is not defined"


@pytest.mark.parametrize(
    ("case", "others"),
    [
        ("from .b import f, C\ndef g():\n    f(1)  #-\n    f(C.SIZE + 1); print(f)  #+", set()),
        ("from .b import f\ndef g():\n    f(1)  #-\n    f(1, 2)  #+", {"pkg/b.py"}),
        ("def g(a): pass  #-\ndef g(a, b=0): pass  #+\nSIZE = 1  #-\nSIZE = 2  #+", set()),
        ("class C:\n    def f(self): pass\n    def g(self): self.f()  #+", set()),
        ("import torch\nclass C(torch.nn.Module):\n    x = 1\n    def g(self): pass  #+", set()),
        ("from .b import C\nclass D(C):\n    x = 1\n    y: int  #+\n    def g(self): pass  #+", set()),
    ],
)
def test_reads_only_the_files_that_the_change_needs(case, others):
    old, new = states(f"{case}\n== b.py\ndef f(*args): pass\nclass C: SIZE = 1\n== c.py\nfrom .a import *")
    before, after = Files(old), Files(new)
    assert link_problems(before, after, ["pkg/a.py"]) == []
    assert before.touched | after.touched == {"pkg/a.py", *others}
