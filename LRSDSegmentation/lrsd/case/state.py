"""A case as bytes. A result folder stores it whole; a scene stores it once, and its log after each edit."""

from pathlib import Path
from typing import IO

from lrsd.case import edits
from lrsd.case.automatic import AutomaticResult
from lrsd.case.case import Case
from lrsd.case.couinaud.plan import LiverPlan
from lrsd.case.log import EditLog
from lrsd.case.migrations import log_from_version_1, state_from_version_1
from lrsd.case.structures import Structure, Terminology
from lrsd.case.validity import check_automatic, check_log
from lrsd.errors import ResultError
from lrsd.geometry.calipers import Caliper, Calipers
from lrsd.geometry.planes import Plane
from lrsd.pipeline.schema import FIT
from lrsd.runtime.schema import record
from lrsd.runtime.storage import Format

_SCHEMA = {
    **FIT,
    Case: record("Case", "automatic log"),
    AutomaticResult: record(
        "AutomaticResult",
        "ct scan_grid fingerprint notes fits is_given",
        found="mask",
        finish_seconds="refinement_seconds",
    ),
    EditLog: record("EditLog", "label done undone"),
    Structure: record("Structure", "id kind name colour terminology region parent number"),
    Terminology: record("Terminology", "category type modifier"),
    edits.Edit: record("Edit", "action inputs changes"),
    edits.Paint: record("Paint", "value region"),
    edits.Click: record("Click", "point value added removed"),
    edits.Reshape: record("Reshape", "value added removed"),
    edits.BorderPoints: record("BorderPoints", "points clicks"),
    edits.LesionOutline: record("LesionOutline", "id value decision region"),
    edits.LesionRemoval: record("LesionRemoval", "id"),
    edits.LesionExclusion: record("LesionExclusion", "region"),
    edits.LesionCalipers: record("LesionCalipers", "id calipers"),
    Calipers: record("Calipers", "long short"),
    Caliper: record("Caliper", "start end moved"),
    edits.LesionTarget: record("LesionTarget", "id is_target"),
    LiverPlan: record("LiverPlan", "planes confirmation resected cut"),
    Plane: record("Plane", "point normal"),
    edits.StructureRemoval: record("StructureRemoval", "id"),
    edits.Threshold: record("Threshold", "hu"),
    edits.Review: record("Review", "status reviewer date"),
    edits.Label: record("Label", "text"),
}
_STATE = Format("result state", Case, ResultError, _SCHEMA, (state_from_version_1,))
_LOG = Format("result edits", EditLog, ResultError, _SCHEMA, (log_from_version_1,))


def save_case(case: Case, target: Path | IO[bytes]) -> None:
    _STATE.save(case, target)


def load_case(source: Path | IO[bytes]) -> Case:
    case = _STATE.load(source)
    try:
        check_automatic(case.automatic)
        check_log(case.log, case.automatic)
    except ValueError as cause:
        name = f"“{source}”" if isinstance(source, Path) else "The stored result state"
        raise ResultError(f"{name} is damaged ({cause}). Use an intact copy.") from cause
    return case


def save_edits(case: Case, target: Path | IO[bytes]) -> None:
    _LOG.save(case.log, target)


def load_edits(case: Case, source: Path | IO[bytes]) -> Case:
    """`case` with a stored log in place of its own."""
    log = _LOG.load(source)
    try:
        check_log(log, case.automatic)
    except ValueError as cause:
        raise ResultError(f"The stored edits do not belong to this result ({cause}).") from cause
    return Case(case.automatic, log)
