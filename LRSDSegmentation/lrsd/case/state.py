"""A case as bytes, for result folders and saved scenes. A scene stores the basis once and the edits as they change."""

from pathlib import Path
from typing import IO

from lrsd.case.automatic import AutomaticResult
from lrsd.case.case import Case
from lrsd.case.edits import DecidedLesion, Edits, Paint
from lrsd.errors import ResultError
from lrsd.pipeline.schema import FIT
from lrsd.runtime.schema import record
from lrsd.runtime.storage import Format
from lrsd.tools.border.clicks import Click

_SCHEMA = {
    **FIT,
    Case: record("Case", "basis edits"),
    AutomaticResult: record("Basis", "ct scan_grid fingerprint notes fits found finish_seconds"),
    Edits: record("Edits", "label status threshold_hu points clicks paint lesions"),
    Click: record("Click", "point value added removed"),
    Paint: record("Paint", "value region"),
    DecidedLesion: record("DecidedLesion", "id value accepted region"),
}
_STATE = Format("result state", Case, ResultError, _SCHEMA)
_EDITS = Format("result edits", Edits, ResultError, _SCHEMA)


def save_case(case: Case, target: Path | IO[bytes]) -> None:
    _STATE.save(case, target)


def load_case(source: Path | IO[bytes]) -> Case:
    return _STATE.load(source)


def save_edits(case: Case, target: Path | IO[bytes]) -> None:
    _EDITS.save(case.edits, target)


def load_edits(case: Case, source: Path | IO[bytes]) -> Case:
    """`case` with stored edits in place of its own."""
    edits = _EDITS.load(source)
    try:
        return Case(case.basis, edits)
    except ValueError as cause:
        raise ResultError(f"The stored edits do not belong to this result ({cause}).") from cause
