"""A case as bytes, for result folders and saved scenes. A scene stores the basis once and the edits as they change."""

from pathlib import Path
from typing import IO

from lrsd import storage
from lrsd.errors import ResultError
from lrsd.results.case import Case
from lrsd.results.edits import Edits

VERSION = 1


def save_case(case: Case, target: Path | IO[bytes]) -> None:
    storage.save(case, target, kind="result state", version=VERSION)


def load_case(source: Path | IO[bytes]) -> Case:
    return storage.load(Case, source, kind="result state", version=VERSION, error=ResultError)


def save_edits(case: Case, target: Path | IO[bytes]) -> None:
    storage.save(case.edits, target, kind="result edits", version=VERSION)


def load_edits(case: Case, source: Path | IO[bytes]) -> Case:
    """`case` with stored edits in place of its own."""
    edits = storage.load(Edits, source, kind="result edits", version=VERSION, error=ResultError)
    try:
        return Case(case.basis, edits)
    except ValueError as cause:
        raise ResultError(f"The stored edits do not belong to this result ({cause}).") from cause
