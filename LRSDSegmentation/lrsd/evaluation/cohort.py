"""The labelled cases of one or more organs, their split by patient, and the models trained on them."""

import math
from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from lrsd.api import each_part
from lrsd.errors import InputError
from lrsd.imaging.scan import fingerprint
from lrsd.model.files import load_models, save_models
from lrsd.model.population import population_copy
from lrsd.organs import ORGANS, Organ, members
from lrsd.outputs import check_folder
from lrsd.progress import Progress
from lrsd.training.cache import key_of, remembered
from lrsd.training.datasets import LabelledCase, check_cases, dataset_credit, find_cases
from lrsd.training.datasets.finding import plain_name
from lrsd.training.train import new_organ, train_model

FEWEST_SCANS = 5
FOLDS = 3


@dataclass(frozen=True)
class Cohort:
    organs: tuple[Organ, ...]
    cases: tuple[LabelledCase, ...]
    """Each scan is here once for each organ."""
    credit: str = ""

    @classmethod
    def find(cls, dataset: Path, organs: Sequence[Organ], split: Literal["Tr", "Ts"], segment: str | None) -> "Cohort":
        dataset = dataset.absolute()  # A cluster's workers have other working folders.
        if segment is not None and len(organs) > 1:
            raise InputError("One segment name cannot stand for two organs. Give a label for each, or take one organ.")
        cases = [case for organ in organs for case in find_cases(dataset, organ, split=split, segment=segment)]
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

    def without(self, patients: Collection[str]) -> "Cohort":
        return replace(self, cases=tuple(case for case in self.cases if case.patient not in patients))

    def unseen_in(self, taught: "Cohort") -> "Cohort":
        """Without the patients who are in `taught`, by name or by scan."""
        names = set(map(plain_name, taught.patients))
        rest = self.without({patient for patient in self.patients if plain_name(patient) in names})
        if not rest.scans:
            return rest
        seen = {_fingerprint(case) for case, *_ in taught.scans} - {None}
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


def training_cohort(
    dataset: Path,
    organ: str,
    *,
    labels: Sequence[int],
    lesion_labels: Sequence[int],
    segment: str | None,
    cache: Path,
    effort: float,
    progress: Progress,
) -> Cohort:
    """The Tr cases, after all that training can refuse. An organ that is not built in gets its window from them."""
    if not 0 < effort < math.inf:
        raise InputError(f"The effort must be a number above 0, not {effort}.")
    check_folder(cache)
    is_new = not set(members(organ)) <= ORGANS.keys()
    if is_new and not labels and segment is None:
        raise InputError(
            f"“{organ}” is none of the built-in organs ({', '.join(ORGANS)}, lungs). "
            "For a new organ, name its value in the label maps with --label, or its segment with --segment."
        )
    unmeasured = Organ(organ, organ, window=(-1000.0, 1000.0), healthy_hu=(-1000.0, 1000.0))
    organs = with_labels([ORGANS.get(name, unmeasured) for name in members(organ)], labels, lesion_labels)
    cohort = Cohort.find(dataset, organs, "Tr", segment)
    if len(cohort.scans) < FEWEST_SCANS:
        raise InputError(f"Training needs at least {FEWEST_SCANS} labelled scans, and there are {len(cohort.scans)}.")

    def checked_organs() -> tuple[Organ, ...]:
        progress("Checking the cases", 0.0)
        measured = (_measured(organs[0], cohort.cases),) if is_new else organs
        for (given, each), told in each_part(list(zip(organs, measured, strict=True)), progress):
            check_cases(cohort.of(given), each, told)
        return measured

    checked = remembered(cache / "checks" / cohort.key(), tuple[Organ, ...], checked_organs)
    return Cohort.find(dataset, checked, "Tr", segment) if is_new else cohort


def _measured(organ: Organ, cases: Sequence[LabelledCase]) -> Organ:
    """A new organ with its window. The check of the cases needs that, and names those that are passed over here."""
    usable = []
    for case in cases:
        with suppress(InputError):
            if case.has_image and case.masks()[0].array.any() and case.scan():
                usable.append(case)
    if not usable:
        return organ
    found = new_organ(organ.name, usable, organ.labels)
    # Caches go by the organ's text, so it must read the same before and after it is stored.
    low, high = map(float, found.healthy_hu)
    return replace(found, healthy_hu=(low, high), lesion_labels=organ.lesion_labels)


def trained_file(
    cohort: Cohort, cache: Path, executor: Executor, effort: float, population_only: bool, progress: Progress
) -> Path:
    """The file in `cache` with the cohort's models, trained now unless they were before."""
    full = cache / "models" / f"{key_of(cohort.key(), effort)}.lrsd"
    if not full.exists():
        models = [
            train_model(
                cohort.of(organ),
                organ,
                cache=cache,
                executor=executor,
                effort=effort,
                credit=cohort.credit,
                progress=told,
            )
            for organ, told in each_part(cohort.organs, progress)
        ]
        full.parent.mkdir(parents=True, exist_ok=True)
        save_models(models, full)
    if not population_only:
        return full
    copy = full.with_suffix(".population.lrsd")
    if not copy.exists():
        save_models([population_copy(model) for model in load_models(None, full)], copy)
    return copy
