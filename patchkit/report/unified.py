"""Diffs in the form that `git apply` takes."""

import difflib
import io


def unified_diff(path: str, old: bytes | None, new: bytes | None) -> bytes:
    """None stands for a file that does not exist."""
    if old == new:
        return b""
    name = path.encode()
    header = b"diff --git a/%s b/%s\n" % (name, name)
    header += (
        b"new file mode 100644\n" if old is None else b"deleted file mode 100644\n" if new is None else b""
    )
    tab = b"\t" * (b" " in name)
    labels = (
        b"/dev/null" if data is None else side + name + tab for side, data in ((b"a/", old), (b"b/", new))
    )
    sides = (io.BytesIO(data or b"").readlines() for data in (old, new))
    lines = difflib.diff_bytes(difflib.unified_diff, next(sides), next(sides), next(labels), next(labels))
    return header + b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines
    )
