"""What a name can stand for."""

import ast
import builtins
from dataclasses import dataclass
from enum import Enum

from patchkit.check.links.scopes import Function, Scope, last_name

MODULE_GLOBALS = {
    *("__annotations__", "__builtins__", "__cached__", "__doc__", "__file__", "__loader__", "__name__"),
    *("__package__", "__path__", "__spec__"),
}
# The target's Python may be newer than ours.
BUILTINS = (set(dir(builtins)) - {"_"}) | {
    *("BaseExceptionGroup", "ExceptionGroup", "PythonFinalizationError", "ImportCycleError", "WindowsError"),
    *("frozendict", "sentinel", "exit", "quit", "help", "copyright", "credits", "license"),
}


class Absent(Enum):
    MISSING = "missing"
    TYPING_ONLY = "typing only"
    TOO_EARLY = "too early"


@dataclass(frozen=True)
class Module:
    name: str


@dataclass(frozen=True)
class External:
    name: str  # in full, such as `torch.nn.Module`


@dataclass(frozen=True)
class Receiver:
    """A method's `self` or `cls`."""

    owner: Scope
    is_instance: bool


# A Scope is a function or a class. None is anything that cannot be told, which is never a fault.
Value = Module | External | Receiver | Scope | Absent | None


def receiver(method: Scope, parameter: ast.arg) -> Receiver | None:
    node, owner = method.node, method.parent
    if not (owner and owner.is_class and isinstance(node, Function)) or parameter.annotation:
        return None
    decorators = {last_name(decorator) for decorator in node.decorator_list}
    if [parameter] != [*node.args.posonlyargs, *node.args.args][:1] or "staticmethod" in decorators:
        return None
    if "classmethod" in decorators:
        return Receiver(owner, is_instance=False)
    return Receiver(owner, is_instance=True) if parameter.arg == "self" else None
