"""Sizes past which input is refused. Each is far above real use; docs/promises.md lists them."""

PATCH_BYTES = 2 << 20
DIFF_BYTES = 16 << 20
RECEIPT_BYTES = 256 << 20
PATTERN_DEPTH = 100
MATCH_STEPS = 2_000_000
