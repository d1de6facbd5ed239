"""What the user asked for. The fields are the command line's options."""

from collections.abc import Sequence
from typing import NamedTuple


class Request(NamedTuple):
    # Where
    root: str | None = None
    python: str | None = None
    platform: str = ""
    assume_version: str = ""
    vllm: Sequence[str] = ()
    package: Sequence[str] = ()
    index_url: str | None = None
    offline: bool = False
    # Which patches
    patches: Sequence[str] = ()
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    exact: bool = False
    id: str = ""
    # How strictly
    allow_unverified: Sequence[str] = ()
    allow_empty: bool = False
    skip_link_check: bool = False
    force: bool = False
    dry_run: bool = False
    applied: bool = False
    local: bool = False
    # Writing patches
    file: str = ""
    summary: str = ""
    versions: str | None = None
    files: Sequence[str] = ()
    leave_out: Sequence[str] = ()
    restore: bool = False
    run: bool = False
    to: str = ""
    base: str = ""
    all: bool = False
    # Testing
    prove: bool = False
    require_gpu: bool = False
    model: str = ""
    junit: str = ""
    pytest_args: Sequence[str] = ()
