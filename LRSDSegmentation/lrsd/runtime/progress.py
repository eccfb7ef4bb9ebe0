"""How long jobs tell a front end where they are."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

Progress = Callable[[str, float], None]
"""Called with what is being done, in a clinician's words, and the share of the job that is over."""


def silent(_doing: str, _share: float) -> None:
    """Report to nobody."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a sub-job that fills `start` to `end` of the whole."""
    return lambda doing, share: progress(doing, start + share * (end - start))


def each_part(jobs: Sequence[T], progress: Progress) -> Iterator[tuple[T, Progress]]:
    """Each job, with the progress of its equal share of the whole."""
    return ((job, part(progress, n / len(jobs), (n + 1) / len(jobs))) for n, job in enumerate(jobs))
