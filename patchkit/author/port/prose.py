"""A three-way merge of prose, word by word, so that a reworded docstring does not hold up a fix."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

from patchkit.rewrite.document import Splice

_WORD = re.compile(r"\w+|\s+|.")


def merge_prose(base: str, ours: str, theirs: str) -> str | None:
    """None if the two sides' changes overlap or touch."""
    changes = sorted({*_changes(base, ours), *_changes(base, theirs)})
    if any(first.end >= second.start for first, second in pairwise(changes)):
        return None
    for start, end, text in reversed(changes):
        base = base[:start] + text + base[end:]
    return base


def _changes(old: str, new: str) -> Iterator[Splice]:
    olds, news = _WORD.findall(old), _WORD.findall(new)
    starts = [0, *accumulate(map(len, olds))]
    for kind, i, i_stop, j, j_stop in SequenceMatcher(None, olds, news).get_opcodes():
        if kind != "equal":
            yield Splice(starts[i], starts[i_stop], "".join(news[j:j_stop]))
