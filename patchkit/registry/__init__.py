"""Patches as data: loading, validating and selecting them, and the rules for versions."""
