"""How long jobs tell a front end where they are."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is being done, in a clinician's words, and the share of the job that is over."""


def silent(_doing: str, _share: float) -> None:
    """Report to nobody."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a sub-job that fills `start` to `end` of the whole."""
    return lambda doing, share: progress(doing, start + share * (end - start))
