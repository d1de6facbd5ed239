"""A package's files with some edits made, in memory."""

from __future__ import annotations

import ast
import hashlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from patchkit.rewrite.by_syntax import rewrite_by_syntax
from patchkit.rewrite.by_text import rewrite_by_text
from patchkit.rewrite.compare import same_code
from patchkit.rewrite.document import Document, is_python
from patchkit.rewrite.edit import CREATE, DELETE, RENAME, Edit
from patchkit.rewrite.failure import Drifted, Unwritable
from patchkit.rewrite.lexing import with_newlines
from patchkit.source import Source


class Edited(NamedTuple):
    snapshot: Snapshot
    discarded: Any = None  # Captured code that the edit threw away.


class Snapshot:
    """Immutable. All that descend from one snapshot share its parsed originals."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.changes: Mapping[str, Document | None] = {}
        self._originals: dict[str, Document | None] = {}

    def with_changes(self, changes: Mapping[str, Document | None]) -> Snapshot:
        changed = Snapshot(self.source)
        changed.changes, changed._originals = {**self.changes, **changes}, self._originals
        return changed

    def with_contents(self, files: Mapping[str, bytes | None]) -> Snapshot:
        return self.with_changes(
            {path: None if data is None else Document.from_bytes(data, path) for path, data in files.items()}
        )

    def changes_since(self, ancestor: Snapshot) -> dict[str, Document | None]:
        return {
            path: new for path, new in self.changes.items() if new is not ancestor.changes.get(path, False)
        }

    @property
    def parsed_size(self) -> int:
        documents = (*self._originals.values(), *self.changes.values())
        return sum(len(document.text) for document in documents if document and document.is_parsed)

    def without_trees(self) -> Snapshot:
        """The same files, to be parsed again when they are needed."""
        self._originals.clear()
        return self.with_changes(
            {path: new and Document(new.text, new.encoding) for path, new in self.changes.items()}
        )

    def document(self, path: str) -> Document | None:
        if path in self.changes:
            return self.changes[path]
        if path not in self._originals:
            data = self.source.read(path)
            self._originals[path] = None if data is None else Document.from_bytes(data, path)
        return self._originals[path]

    def tree(self, path: str) -> ast.Module | None:
        document = self.document(path)
        try:
            return document.tree if document else None
        except Unwritable:
            return None

    def read(self, path: str) -> bytes | None:
        if path not in self.changes:
            return self.source.read(path)
        document = self.changes[path]
        return document.to_bytes() if document else None

    def paths(self) -> Collection[str]:
        original = self.source.paths()
        toggled = {path for path, new in self.changes.items() if (new is not None) != (path in original)}
        return toggled.symmetric_difference(original) if toggled else original

    def prefetch(self, paths: Iterable[str]) -> None:
        self.source.prefetch(paths)

    def edited(self, edit: Edit) -> Edited | None:
        """None if the edit's result is already there. Raises `EditFailure`."""
        document = self.document(edit.file)
        if edit.action == CREATE:
            created = Document(edit.value)
            if document is None:
                return Edited(self.with_changes({edit.file: created}))
            if not _same_content(document, created, edit.file):
                raise Drifted("the file to create exists already, with other content")
            return None
        if document is None:
            if edit.action == RENAME and self.document(edit.value):
                return None
            raise Drifted("the file is gone")
        if edit.action == RENAME:
            if self.document(edit.value):
                raise Drifted(f"{edit.value} exists already")
            return Edited(self.with_changes({edit.file: None, edit.value: document}))
        if edit.action == DELETE:
            if hashlib.sha256(document.to_bytes()).hexdigest() != edit.value:
                raise Drifted("the file to delete has other content than the patch expects")
            return Edited(self.with_changes({edit.file: None}))
        try:
            if edit.by_text:
                changed = rewrite_by_text(document, edit)
                return Edited(self.with_changes({edit.file: changed})) if changed else None
            result = rewrite_by_syntax(document, edit)
        except RecursionError as error:
            raise Unwritable("the code around the anchor is nested too deeply. Use find-text") from error
        if result and edit.introduces:
            from patchkit.check.clashes import check_names_are_free

            check_names_are_free(document, edit)
        return Edited(self.with_changes({edit.file: result.document}), result.discarded) if result else None


def _same_content(left: Document, right: Document, path: str) -> bool:
    if with_newlines(left.text) == with_newlines(right.text):
        return True
    return is_python(path) and same_code(left.tree.body, right.tree.body)
