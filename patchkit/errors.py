"""The failures that reach the user as a message instead of a traceback."""


class PatchkitError(Exception):
    """Bad usage or input, or something that cannot be read or written. Says the cause and the next step."""

    exit_status = 2


class Refused(PatchkitError):
    """The input is well formed, but the change cannot be made safely."""

    exit_status = 1


class NoTarget(PatchkitError):
    """No interpreter that was asked has vLLM."""
