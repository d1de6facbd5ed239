"""Does every change between two releases import? `python -m benchmarks.replay [OLD NEW]`"""

import ast
import io
import sys
import tokenize
from collections import Counter

from patchkit.author.draft import patch_of
from patchkit.author.patch_file import patch_text
from patchkit.author.synthesis import synthesise
from patchkit.plan.attempt import attempt_edits
from patchkit.plan.snapshot import Snapshot
from patchkit.rewrite.document import Document
from tests.support.releases import tree


def changed_files(old, new):
    before, after = tree(old), tree(new)
    paths = (file.relative_to(before) for file in sorted(before.glob("vllm/**/*.py")))
    return [
        str(p)
        for p in paths
        if (after / p).is_file() and (before / p).read_bytes() != (after / p).read_bytes()
    ]


def comments(data):
    found = tokenize.tokenize(io.BytesIO(data).readline)
    return Counter(token.string.rstrip() for token in found if token.type == tokenize.COMMENT)


def replays(old, new, path):
    """Judged with `ast` and `tokenize` alone, on the patch as it loads from its file."""
    before, after = ((tree(version) / path).read_bytes() for version in (old, new))
    base = Document.from_bytes(before, path)
    edits = synthesise(path, base, Document.from_bytes(after, path))
    edits = edits and patch_of("p", patch_text({"summary": "s"}, edits)).edits
    attempt = attempt_edits(list(enumerate(edits)), Snapshot(None).with_changes({path: base}))
    result = attempt.snapshot.read(path)
    if attempt.misses or ast.dump(ast.parse(result)) != ast.dump(ast.parse(after)):
        return "another tree"
    kept = "\n".join(comments(result))
    if any(comment not in kept for comment in comments(after) - comments(before)):
        return "comments lost"
    is_all_text = edits and all(edit.by_text and not edit.optional and not edit.scope for edit in edits)
    return "by text" if is_all_text else "by syntax"


def main(old="0.29.0", new="0.30.0"):
    tally = Counter()
    for path in changed_files(old, new):
        outcome = replays(old, new, path)
        tally[outcome] += 1
        if outcome != "by syntax":
            print(f"{outcome}: {path}", flush=True)
    print(f"{old} to {new}: {tally.total()} changed files;", dict(tally))


if __name__ == "__main__":
    main(*sys.argv[1:])
