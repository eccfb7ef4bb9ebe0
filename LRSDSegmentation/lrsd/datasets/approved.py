"""Approved results as training cases, so that a clinician's corrections improve the next model."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lrsd.datasets.case import LabelledCase, content_hash, refuse_cases
from lrsd.errors import InputError, LrsdError
from lrsd.geometry.regions import stamp
from lrsd.geometry.volume import Volume
from lrsd.io.naming import is_code
from lrsd.io.scan import Scan
from lrsd.organs import Organ
from lrsd.pipeline.fit import CROP_MARGIN_MM

if TYPE_CHECKING:
    from lrsd.case.case import Case


@dataclass(frozen=True)
class ApprovedCase(LabelledCase):
    """Its `image` and `labels` are both the result folder."""

    def code(self) -> str | None:
        """A result of DICOM keeps its code, whatever its folder is called."""
        from lrsd.export.folder import REPORT

        with suppress(OSError, ValueError, LookupError, TypeError):
            label = json.loads((self.labels / REPORT).read_bytes())["label"]
            return label if is_code(label) else None
        return None

    def passed_over(self) -> list[str]:
        return []

    def content(self) -> str:
        return content_hash(self.scan(), *self.masks())

    def read(self) -> Scan:
        return Scan(_read(self.labels).ct)

    def masks(self) -> tuple[Volume, Volume | None]:
        """Lesions count as labelled once every candidate has been accepted or rejected."""
        result = _read(self.labels)
        value = _value_of(result, self.organ)
        if value is None:
            raise InputError(_unusable(self.organ))
        mask = result.mask()
        whole = mask.with_array(mask.array == value)
        lesions = [lesion for lesion in result.lesions() if lesion.value == value]
        if any(lesion.decision == "candidate" for lesion in lesions):
            return whole, None
        accepted = whole.with_array(np.zeros_like(whole.array))
        for lesion in lesions:
            if lesion.decision == "accepted":
                stamp(accepted, lesion.region, True)
        return whole, accepted.with_array(accepted.array & whole.array)


def crops_note(cases: Sequence[LabelledCase]) -> str:
    """What a model's card must say of the approved results among its cases."""
    count = sum(isinstance(case, ApprovedCase) for case in cases)
    if not count:
        return ""
    return (
        f"Approved results gave {count} of the scans, and each holds only the CT within {CROP_MARGIN_MM:.0f} mm of "
        "the organ. From those the model learned to locate the organ in such a crop alone, and any accuracy measured "
        "on them is a crop's. In a whole scan it may look in the wrong place: check that, and give a point inside the "
        "organ if so."
    )


def approved_case(folder: Path, organ: Organ) -> LabelledCase:
    if _value_of(_read(folder), organ) is None:
        raise InputError(_unusable(organ))
    return ApprovedCase(folder.name, folder.name, organ, folder, folder)


def approved_cases(folder: Path, organ: Organ) -> list[LabelledCase]:
    """The approved results of `organ` at or below `folder`. Unreviewed and flagged ones are passed over."""
    from lrsd.export.folder import REPORT, is_result

    cases: list[LabelledCase] = []
    problems = []
    for report in sorted(folder.rglob(REPORT)):
        parts = report.parent.relative_to(folder).parts
        if any(part.startswith(".") for part in parts) or not is_result(report.parent):
            continue
        name = "-".join(parts) or folder.name
        try:
            if _value_of(_read(report.parent), organ) is not None:
                cases.append(ApprovedCase(name, name, organ, report.parent, report.parent))
        except InputError as error:
            problems.append((name, str(error)))
    refuse_cases(problems)
    return cases


def _read(folder: Path) -> "Case":
    from lrsd.export.folder import read_result

    try:
        return read_result(folder)
    except LrsdError as error:
        raise InputError(str(error)) from error


def _value_of(result: "Case", organ: Organ) -> int | None:
    """The organ's value in the mask, if the result has it and is approved."""
    names = [fit.organ.name for fit in result.fits]
    return names.index(organ.name) + 1 if result.status == "approved" and organ.name in names else None


def _unusable(organ: Organ) -> str:
    return f"It is no approved result of the {organ.title.lower()}. Review and approve it."
