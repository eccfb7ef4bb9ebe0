"""The labelled cases of one or more organs, and their split by patient."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from lrsd.datasets.case import LabelledCase
from lrsd.datasets.description import dataset_credit
from lrsd.datasets.finding import find_cases, plain_name
from lrsd.datasets.options import DatasetOptions
from lrsd.errors import InputError
from lrsd.io.key_file import write_key
from lrsd.io.scan import fingerprint
from lrsd.organs import Organ
from lrsd.runtime.cache import key_of

FOLDS = 3

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cohort:
    organs: tuple[Organ, ...]
    cases: tuple[LabelledCase, ...]
    """Each scan is here once for each organ."""
    credit: str = ""

    @classmethod
    def find(
        cls, dataset: Path, organs: Sequence[Organ], split: Literal["Tr", "Ts"], options: DatasetOptions | None
    ) -> "Cohort":
        """The key is written here, if one was asked for, so that it explains any refusal that follows."""
        options = options or DatasetOptions()
        dataset = dataset.absolute()  # A cluster's workers have other working folders.
        if options.segment is not None and len(organs) > 1:
            raise InputError("One segment name cannot stand for two organs. Give a label for each, or take one organ.")
        cases = [
            replace(case, roles=options.roles)
            for organ in organs
            for case in find_cases(dataset, organ, split=split, segment=options.segment, keep_names=options.keep_names)
        ]
        write_key(options.key, [(case.name, case.image or case.labels) for case in cases])
        return cls(tuple(organs), tuple(cases), dataset_credit(dataset))

    @property
    def scans(self) -> list[tuple[LabelledCase, ...]]:
        """For each scan, its cases in the order of `organs`."""
        return list(zip(*([case for case in self.of(organ) if case.has_image] for organ in self.organs), strict=True))

    @property
    def patients(self) -> set[str]:
        return {case.patient for case in self.cases}

    def of(self, organ: Organ) -> list[LabelledCase]:
        return [case for case in self.cases if case.organ == organ]

    def log_passed_over(self) -> None:
        """Tell the user which named labels none of the organs takes."""
        names: dict[str, None] = {}
        for cases in zip(*map(self.of, self.organs), strict=True):
            first, *others = (case.passed_over() for case in cases)
            names |= dict.fromkeys(name for name in first if all(name in other for other in others))
        if names:
            _log.warning("These labels count as neither organ nor lesion: %s.", ", ".join(names))

    def without(self, patients: Collection[str]) -> "Cohort":
        return replace(self, cases=tuple(case for case in self.cases if case.patient not in patients))

    def unseen_in(self, training: "Cohort") -> "Cohort":
        """Without the patients who are in `training`, by name or by scan."""
        names = set(map(plain_name, training.patients))
        rest = self.without({patient for patient in self.patients if plain_name(patient) in names})
        if not rest.scans:
            return rest
        seen = {_fingerprint(case) for case, *_ in training.scans} - {None}
        return rest.without({case.patient for case, *_ in rest.scans if _fingerprint(case) in seen})

    def folds(self) -> list[tuple["Cohort", "Cohort"]]:
        """Pairs of cases to train on and cases to measure on. No patient is in both, even as a mask without a scan."""
        scanned = sorted({case.patient for case in self.cases if case.has_image})
        if len(scanned) < FOLDS:
            raise InputError(
                f"Cross-validation needs scans of at least {FOLDS} patients, and these are of {len(scanned)}."
            )
        left_out = (set(scanned[fold::FOLDS]) for fold in range(FOLDS))
        return [(self.without(patients), self.without(self.patients - patients)) for patients in left_out]

    def key(self) -> str:
        return key_of(self.organs, [(case.patient, case.key()) for case in self.cases], self.credit)


def _fingerprint(case: LabelledCase) -> str | None:
    try:
        return fingerprint(case.scan())
    except InputError:
        return None  # Measuring scores it as refused.


def with_numbered_patients(cases: Sequence[LabelledCase]) -> list[LabelledCase]:
    """The cases as a model may know them: a number stands for each patient, in the same order."""
    numbers = {patient: number for number, patient in enumerate(sorted({case.patient for case in cases}))}
    return [replace(case, patient=f"{numbers[case.patient]:06}") for case in cases]


def with_labels(organs: Sequence[Organ], labels: Sequence[int], lesion_labels: Sequence[int] = ()) -> tuple[Organ, ...]:
    """The organs as a data set labels them. Of several organs, each takes one of `labels`."""
    if any(value < 1 for value in (*labels, *lesion_labels)):
        raise InputError("A label is a whole number from 1: 0 is the background.")
    if not labels and not lesion_labels:
        return tuple(organs)
    if len(organs) > 1 and (len(labels) != len(organs) or lesion_labels):
        names = ", then ".join(organ.name for organ in organs)
        raise InputError(f"Give one label for each organ ({names}) and none for lesions, or take one organ at a time.")
    shares = [labels or organs[0].labels] if len(organs) == 1 else [[label] for label in labels]
    return tuple(
        replace(
            organ,
            labels=tuple(sorted({*share, *lesion_labels})),
            lesion_labels=tuple(lesion_labels or (value for value in organ.lesion_labels if value in share)),
        )
        for organ, share in zip(organs, shares, strict=True)
    )
