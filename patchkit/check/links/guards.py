"""Which failures the code around a statement expects, and which statements never run."""

import ast

from patchkit.check.links.scopes import Scope, last_name, typing_block

# Each kind of fault goes by the exception that it raises.
NAME, MODULE, MEMBER = "NameError", "ModuleNotFoundError", "ImportError"
ATTRIBUTE, CALL = "AttributeError", "TypeError"
NOTHING: frozenset[str] = frozenset()
OTHER_RELEASE = frozenset({MODULE, MEMBER, ATTRIBUTE, CALL})  # what code meant for one may run into
EVERYTHING = OTHER_RELEASE | {NAME}

LEAVES = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_CATCHES = {kind: {kind} for kind in EVERYTHING} | {MEMBER: {MEMBER, MODULE}, "UnboundLocalError": {NAME}}
_BROAD = {"Exception", "BaseException"}
_VERSIONS = {"version_info", "__version__", "__version_tuple__", "VLLM_VERSION"}
_FEATURE_TESTS = {"hasattr", "getattr", "signature", "supports_kw"}


def expected_in(statement: ast.stmt, block: list[ast.stmt], scope: Scope) -> frozenset[str]:
    """The kinds of fault that do no harm in one block of a compound statement."""
    if isinstance(statement, ast.If):
        never = block is typing_block(statement)
        if isinstance(statement.test, ast.Constant):
            never = (block is statement.body) != bool(statement.test.value)
        return EVERYTHING if never else expected_under(statement.test, scope)
    if isinstance(statement, ast.With):
        calls = [item.context_expr for item in statement.items if isinstance(item.context_expr, ast.Call)]
        names = {
            last_name(each) for call in calls if last_name(call.func) == "suppress" for each in call.args
        }
        return _caught(names, block, scope)
    if not hasattr(statement, "handlers") or block is getattr(statement, "finalbody", None):
        return NOTHING
    attempt, names = getattr(statement, "body", []), set()
    for handler in statement.handlers:
        named = {last_name(node) for node in ast.walk(handler.type)} if handler.type else _BROAD
        names |= named - _BROAD if isinstance(handler.body[-1], ast.Raise) else named
    caught = _caught(names, attempt, scope)
    if block is attempt:
        return caught
    # Which of `except` and `else` runs may depend on the release.
    deliberate = _imports_package(attempt, scope) or not names.isdisjoint({ATTRIBUTE, CALL})
    return OTHER_RELEASE if caught and deliberate else NOTHING


def _caught(exceptions: set[str], block: list[ast.stmt], scope: Scope) -> frozenset[str]:
    caught = {kind for name in exceptions for kind in _CATCHES.get(name, ())}
    if exceptions & _BROAD:
        # Around one statement this is a deliberate attempt. Around more it is a safety net, which
        # would only hide that the patch never works.
        caught |= EVERYTHING if len(block) == 1 else {MODULE, MEMBER}
    if MODULE in caught and _imports_package(block, scope):
        caught |= OTHER_RELEASE  # what follows the import runs only in the releases that have it
    return frozenset(caught)


def _imports_package(statements: list[ast.stmt] | list[ast.AST], scope: Scope) -> bool:
    root = scope.path.partition("/")[0]
    for statement in statements:
        if isinstance(statement, ast.ImportFrom):
            if statement.level or str(statement.module).partition(".")[0] == root:
                return True
        elif isinstance(statement, ast.Import) and any(a.name.split(".")[0] == root for a in statement.names):
            return True
    return False


def expected_under(test: ast.AST, scope: Scope, follow_flags: bool = True) -> frozenset[str]:
    """A branch on a version or a feature may be meant for another release, or for another build."""
    expected = NOTHING
    for node in ast.walk(test):
        if isinstance(node, ast.Call):
            called = last_name(node.func).lstrip("_")
            if called == "find_spec" or (called in _FEATURE_TESTS and _is_of_package(node.args[:1], scope)):
                expected |= OTHER_RELEASE
            elif called.startswith("has_") or called.endswith("_available"):
                expected |= {MODULE}
        elif last_name(node) in _VERSIONS:
            return EVERYTHING
        elif isinstance(node, ast.Name) and follow_flags:
            for binding in scope.module.bindings.get(node.id, ()):
                if binding.in_handler:  # `except ImportError: HAVE_IT = False`
                    expected |= OTHER_RELEASE
                elif isinstance(binding.statement, (ast.Assign, ast.AnnAssign)):
                    expected |= expected_under(binding.statement, scope, follow_flags=False)
    return expected


def _is_of_package(arguments: list[ast.expr], scope: Scope) -> bool:
    """`envs` in `hasattr(envs, ...)`, as opposed to some object that the code was handed."""
    names = [node.id for argument in arguments for node in ast.walk(argument) if isinstance(node, ast.Name)]
    bindings = [binding for name in names[:1] for binding in scope.live(name) or scope.module.live(name)]
    return _imports_package([binding.statement for binding in bindings], scope)


def expected_after(statement: ast.stmt, scope: Scope) -> frozenset[str]:
    """What a statement adds for the rest of its block, by leaving it."""
    if isinstance(statement, ast.If) and isinstance(statement.body[-1], LEAVES):
        return expected_under(statement.test, scope) & OTHER_RELEASE
    return EVERYTHING if isinstance(statement, LEAVES) else NOTHING
