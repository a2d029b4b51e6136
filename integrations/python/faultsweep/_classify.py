"""Maps an exception or a failure's text to one cause and one status."""

from dataclasses import dataclass
from typing import Literal, cast

from ._native import request

Cause = Literal["out_of_memory", "device_lost", "unavailable", "unsupported", "invalid_argument", "failed"]
Status = Literal["alloc_failed", "failed"]


@dataclass(frozen=True)
class Classification:
    """What a failure was."""

    cause: Cause
    """Why it happened. This is `"failed"` where nothing more exact is known."""
    status: Status
    """What a back end should return for it."""


def classify(error_or_text: BaseException | str | bytes) -> Classification:
    """Says what a failure was.

    An exception is read by its type and its text, and if those name no cause, by the exceptions that
    it was raised from.
    """
    if not isinstance(error_or_text, BaseException | str | bytes):
        raise TypeError(f"classify takes an exception or its text, not {type(error_or_text).__name__}")
    name = "classify_exception" if isinstance(error_or_text, BaseException) else "classify"
    cause, status = request(name, error_or_text).split()
    return Classification(cast("Cause", cause), cast("Status", status))
