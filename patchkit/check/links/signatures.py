"""Whether a call's arguments fit a callee's parameters."""

import ast
from typing import NamedTuple


class Arguments(NamedTuple):
    positional: int
    keywords: tuple[str, ...]
    more_positional: bool  # *args
    more_keywords: bool  # **kwargs

    @classmethod
    def of(cls, call: ast.Call) -> "Arguments":
        plain = sum(not isinstance(argument, ast.Starred) for argument in call.args)
        keywords = tuple(keyword.arg for keyword in call.keywords if keyword.arg)
        return cls(plain, keywords, plain < len(call.args), len(keywords) < len(call.keywords))


class Rejection(NamedTuple):
    name: str  # the keyword or parameter at fault, if there is one
    reason: str


class Signature(NamedTuple):
    positional: tuple[str, ...]
    named: frozenset[str]  # the parameters that a keyword can fill
    required: frozenset[str]
    any_positional: bool = False
    any_keyword: bool = False

    @classmethod
    def of(cls, arguments: ast.arguments, bound: bool = False) -> "Signature":
        """`bound` leaves out `self` or `cls`."""
        positional = [parameter.arg for parameter in (*arguments.posonlyargs, *arguments.args)]
        named = {parameter.arg for parameter in (*arguments.args, *arguments.kwonlyargs)}
        required = set(positional[: len(positional) - len(arguments.defaults)])
        keyword_only = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        required.update(parameter.arg for parameter, default in keyword_only if default is None)
        filled = positional[:bound]
        return cls(
            tuple(positional[bound:]),
            frozenset(named.difference(filled)),
            frozenset(required.difference(filled)),
            arguments.vararg is not None,
            arguments.kwarg is not None,
        )

    def rejections(self, call: Arguments) -> list[Rejection]:
        """Why the call fails whatever its `*args` and `**kwargs` hold."""
        found = []
        filled = self.positional[: call.positional]
        if call.positional > len(self.positional) and not self.any_positional:
            most = f"{len(self.positional)} positional argument{'s' * (len(self.positional) != 1)}"
            found.append(Rejection("", f"takes at most {most}, not {call.positional}"))
        for keyword in call.keywords:
            if keyword not in self.named and not self.any_keyword:
                found.append(Rejection(keyword, f"has no keyword `{keyword}`"))
            elif keyword in self.named and keyword in filled:
                found.append(Rejection(keyword, f"gets `{keyword}` both by position and by keyword"))
        for name in sorted(self.required.difference(filled)):
            by_keyword = name in self.named and (call.more_keywords or name in call.keywords)
            if not by_keyword and not (call.more_positional and name in self.positional):
                found.append(Rejection(name, f"needs the argument `{name}`"))
        return found

    def covers(self, old: "Signature") -> bool:
        """Whether every call that fitted `old` still fits. It errs towards no."""
        return self == old or (
            self.positional[: len(old.positional)] == old.positional
            and (self.positional == old.positional or not old.any_positional)
            and self.named >= old.named
            and self.required <= old.required
            and self.any_positional >= old.any_positional
            and self.any_keyword >= old.any_keyword
        )
