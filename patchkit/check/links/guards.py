"""Which failures the code around a statement expects, and which statements never run."""

import ast

from patchkit.check.links.scopes import last_name, typing_block

# Each kind of fault goes by the exception that it raises.
NAME, MODULE, MEMBER = "NameError", "ModuleNotFoundError", "ImportError"
ATTRIBUTE, CALL = "AttributeError", "TypeError"
EVERYTHING = frozenset({NAME, MODULE, MEMBER, ATTRIBUTE, CALL})
NOTHING: frozenset[str] = frozenset()

_CATCHES = {kind: {kind} for kind in EVERYTHING} | {MEMBER: {MEMBER, MODULE}, "UnboundLocalError": {NAME}}
_BROAD = {"Exception", "BaseException"}
_VERSIONS = {"version_info", "__version__", "__version_tuple__", "VLLM_VERSION"}


def expected_in(statement: ast.stmt, block: list[ast.stmt]) -> frozenset[str]:
    """The kinds of fault that do no harm in one block of a compound statement."""
    if isinstance(statement, ast.If):
        return EVERYTHING if block is typing_block(statement) else expected_under(statement.test)
    caught: set[str] = set()
    if isinstance(statement, ast.With):
        for call in (item.context_expr for item in statement.items):
            if isinstance(call, ast.Call) and last_name(call.func) == "suppress":
                caught |= _caught({last_name(argument) for argument in call.args}, block)
    elif block is getattr(statement, "body", None):
        for handler in getattr(statement, "handlers", ()):
            names = {last_name(node) for node in ast.walk(handler.type)} if handler.type else _BROAD
            caught |= _caught(names - _BROAD if isinstance(handler.body[-1], ast.Raise) else names, block)
    return frozenset(caught)


def _caught(exceptions: set[str], block: list[ast.stmt]) -> set[str]:
    caught = {kind for name in exceptions for kind in _CATCHES.get(name, ())}
    if exceptions & _BROAD:
        # Around one statement this is a deliberate attempt. Around more it is a safety net, which
        # would only hide that the patch never works.
        caught |= EVERYTHING if len(block) == 1 else {MODULE, MEMBER}
    return caught


def expected_under(test: ast.expr) -> frozenset[str]:
    """A branch on a version may be meant for another release, and one on `has_x()` for another build."""
    if isinstance(test, ast.Constant):
        return NOTHING if test.value else EVERYTHING
    expected = NOTHING
    for node in ast.walk(test):
        if last_name(node) in _VERSIONS:
            return EVERYTHING
        called = last_name(node.func).lstrip("_") if isinstance(node, ast.Call) else ""
        if called.startswith("has_") or called.endswith("_available"):
            expected = frozenset({MODULE})
    return expected


def reachable(block: list[ast.stmt]) -> int:
    """How many of the block's statements can run."""
    leaves = (ast.Return, ast.Raise, ast.Continue, ast.Break)
    return next((count for count, s in enumerate(block, 1) if isinstance(s, leaves)), len(block))
