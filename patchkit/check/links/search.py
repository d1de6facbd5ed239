"""Which files may use a name, told from their bytes so that few need parsing. It errs towards yes."""

import re
from collections.abc import Iterator
from functools import cached_property

from patchkit.check.links.package import module_name
from patchkit.check.modules import Modules

_FROM_IMPORT = re.compile(rb"from[ \t]+([\w.]+)[\s\\]+import\b[ \t]*(\((?:[^)#]|#.*\n)*\)|(?:\\\r?\n|.)*)")
_CLASS = re.compile(rb"class[ \t]+(\w+)(?:\[.*?\])?[ \t]*\(((?:[^:#]|#.*\n)*):")
_RENAME = re.compile(rb"\b(\w+)[ \t]+as[ \t]+(\w+)")


def _stem(path: str) -> bytes:
    return module_name(path).rpartition(".")[2].encode()


def _word(name: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"%s(?<!\w%s)(?!\w)" % (re.escape(name), re.escape(name)))  # a literal start is fast


def may_assign(data: bytes, attribute: str) -> bool:
    """Whether the text may assign the attribute on something other than `self`."""
    name = re.escape(attribute.encode())
    direct = rb"\.%s(?<!\bself\.%s)[ \t]*(?:[:,].*)?=(?!=)" % (name, name)
    return bool(re.search(direct, data) or (b"setattr" in data and re.search(rb"['\"]%s['\"]" % name, data)))


class Search:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._mentions: dict[str, list[str]] = {}
        self._imports: dict[str, list[tuple[bytes, bytes]]] = {}

    @cached_property
    def texts(self) -> dict[str, bytes]:
        """The whole package, which is dear on a remote release."""
        paths = sorted(path for path in self._modules.paths() if path.endswith(".py"))
        self._modules.prefetch(paths)
        return {path: self._modules.read(path) or b"" for path in paths}

    def mentioning(self, text: str) -> list[str]:
        if text not in self._mentions:
            wanted = text.encode()
            self._mentions[text] = [path for path, data in self.texts.items() if wanted in data]
        return self._mentions[text]

    def _sources(self, path: str, name: bytes) -> set[bytes]:
        """The last names of the modules from which the file may take `name`."""
        data, word = self.texts[path], _word(name)
        if path not in self._imports:
            self._imports[path] = _FROM_IMPORT.findall(data)
        found = set()
        for module, names in self._imports[path]:
            if names.startswith(b"*") or word.search(names):
                found |= set(path.encode().split(b"/")) if module.endswith(b".") else {module.split(b".")[-1]}
        if b"." + name in data:
            owners = set(re.findall(rb"\b(\w+)\.%s(?!\w)" % re.escape(name), data))
            found |= owners | {original for original, alias in _RENAME.findall(data) if alias in owners}
        return found

    def users(self, path: str, name: str, subclasses: bool = False) -> Iterator[tuple[str, str]]:
        """Each file that may use a global of `path`, with the name it has there.

        It follows re-exports and renames. With `subclasses`, those count as the class itself.
        """
        seen: set[tuple[str, str]] = set()
        pending = [(path, name)]
        while pending:
            path, name = start = pending.pop()
            if start in seen:
                continue
            wanted, word = name.encode(), _word(name.encode())
            files = {*self.mentioning(name), *self.mentioning("import *")}
            sources = {file: self._sources(file, wanted) for file in files}
            reached = [path]
            for file in reached:
                stem = _stem(file)
                reached += [
                    other for other in sorted(sources) if stem in sources[other] and sources.pop(other)
                ]
                data = self.texts.get(file, b"")
                if (file, name) in seen or not word.search(data):
                    continue
                seen.add((file, name))
                yield file, name
                if wanted + b" as " in data:
                    pending += [(file, new.decode()) for old, new in _RENAME.findall(data) if old == wanted]
                if subclasses:
                    pending += [
                        (file, new.decode()) for new, bases in _CLASS.findall(data) if word.search(bases)
                    ]

    def heirs(self, path: str, name: str) -> set[str]:
        """The files that may define a subclass."""
        return {
            file
            for file, alias in self.users(path, name, subclasses=True)
            if any(_word(alias.encode()).search(bases) for _, bases in _CLASS.findall(self.texts[file]))
        }

    def importers(self, path: str) -> set[str]:
        """The files that may import the module at `path`."""
        parent, _, stem = module_name(path).rpartition(".")
        folder = re.escape(parent.rpartition(".")[2])
        named = re.compile(rf"(?:{folder}\.|from[ \t]+\.[\w.]*\b){re.escape(stem)}\b".encode())
        direct = {file for file in self.mentioning(stem) if named.search(self.texts[file])}
        return direct | {file for file, _ in self.users(f"{parent.replace('.', '/')}/__init__.py", stem)}

    def assigners(self, attribute: str) -> list[str]:
        return [file for file in self.mentioning(attribute) if may_assign(self.texts[file], attribute)]
