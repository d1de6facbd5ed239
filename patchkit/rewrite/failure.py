"""The ways in which an edit does not hold."""

from collections.abc import Sequence


class EditFailure(Exception):
    """Its text completes a sentence about the edit."""


class Drifted(EditFailure):
    """The anchor, its scope or its file is gone."""


class Parted(EditFailure):
    """The two neighbours of an insertion are both there, but no gap lies between them any more."""


class Taken(EditFailure):
    """A name that the edit introduces is in use already."""


class Ambiguous(EditFailure):
    def __init__(self, offsets: Sequence[int]) -> None:
        super().__init__(f"the anchor matches {len(offsets)} times")
        self.offsets = offsets


class Unwritable(EditFailure):
    """The anchor is there, but the new code cannot stand in its place."""
