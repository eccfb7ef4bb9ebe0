"""The cases of a Decathlon or nnU-Net folder, of a CSV of pairs, or of approved results."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from lrsd.datasets.approved import approved_case, approved_cases
from lrsd.datasets.case import LabelledCase, refuse_cases
from lrsd.datasets.description import read_description
from lrsd.datasets.tables import Row, read_rows
from lrsd.errors import InputError
from lrsd.io.naming import case_label, default_label, unused_name
from lrsd.io.suffixes import SCAN_SUFFIXES
from lrsd.organs import Organ

Split = Literal["Tr", "Ts"]

_SPLITS = {"": "Tr", "tr": "Tr", "train": "Tr", "training": "Tr", "ts": "Ts", "test": "Ts", "testing": "Ts"}
_PATIENT_COLUMNS = {
    "case": "name|case(id)?",
    "patient": "(patient|subject)s?(id|identifier|no|nr|number|code)?",
}
_PAIR_COLUMNS = _PATIENT_COLUMNS | {
    "image": "images?|scan|ct",
    "label": "labels?|mask|segmentation",
    "lesions": "lesions|(lesions?|tumou?r)(mask|labels?|path|file)",
    "segment": "segment",
    "series": "series",
    "split": "split",
}
_CHANNEL = re.compile(r"(.+)_(\d{4})")


class NoCasesError(InputError):
    """The split has no labelled scan, as opposed to broken ones."""


def find_cases(
    dataset: Path, organ: Organ, *, split: Split = "Tr", segment: str | None = None, keep_names: bool = False
) -> list[LabelledCase]:
    """The cases to train on (`Tr`) or to measure on (`Ts`). `segment` names the organ's labels, with commas.

    A case from DICOM has a code for its name, unless `keep_names` is set.
    """
    dataset = Path(dataset).absolute()
    if dataset.is_file():
        cases = _listed(dataset, organ, split, segment)
    elif not dataset.is_dir():
        raise InputError(f"There is no data set at {dataset}. Check the path.")
    elif any(dataset.glob("labelsT[rs]")) or any(dataset.glob("imagesT[rs]")):
        cases = _with_patients(dataset, _in_folders(dataset, organ, split, segment, keep_names), keep_names)
    else:
        cases = _with_patients(dataset, approved_cases(dataset, organ) if split == "Tr" else [], keep_names)
    if not any(case.has_image for case in cases):
        others = ", or a folder of approved results" if split == "Tr" else ' whose "split" is Ts'
        raise NoCasesError(
            f"{dataset.name} holds no labelled scans to {'train' if split == 'Tr' else 'measure'} on. Give a folder "
            f"with images{split} and labels{split}, a CSV of image and label pairs{others}."
        )
    counts = Counter(case.name for case in cases)
    repeated = {case.name: _shown(case, keep_names) for case in cases if counts[case.name] > 1}
    refuse_cases([(name, "A duplicate: several cases have this name.") for name in repeated.values()])
    taken: set[str] = set()
    cases = [
        replace(case, name=unused_name(code, taken)) if (code := _code(case, keep_names)) else case for case in cases
    ]
    spellings: dict[str, str] = {}
    return [replace(case, patient=spellings.setdefault(plain_name(case.patient), case.patient)) for case in cases]


def _code(case: LabelledCase, keep_names: bool) -> str | None:
    return None if keep_names or case.is_named_by_user else case.code()


def _shown(case: LabelledCase, keep_names: bool) -> str:
    return _code(case, keep_names) or case.name


def plain_name(name: str) -> str:
    """A name without what typing and systems vary: capitals, kinds of space, and how accents are encoded."""
    return " ".join(normalize("NFKC", name).casefold().split())


def _entries(folder: Path) -> list[tuple[str, Path]]:
    paths = (path for path in sorted(folder.glob("*")) if not path.name.startswith((".", "__MACOSX")))
    return [(case_label(path), path) for path in paths if path.is_dir() or path.name.lower().endswith(SCAN_SUFFIXES)]


def _in_folders(dataset: Path, organ: Organ, split: Split, segment: str | None, keep_names: bool) -> list[LabelledCase]:
    description = read_description(dataset)
    labels, lesions = _entries(dataset / f"labels{split}"), dict(_entries(dataset / f"lesions{split}"))
    if not labels:
        return []
    labelled, images, problems = dict(labels), {}, []
    for name, path in _entries(dataset / f"images{split}"):
        if name not in labelled and (channel := _CHANNEL.fullmatch(name)) and channel[1] in labelled:
            if int(channel[2]) != description.channel:
                continue
            name = channel[1]
        if name in images:
            problems.append(
                (default_label(path, keep_names=keep_names), f"A duplicate: it has two files in images{split}.")
            )
        images[name] = path
    unlabelled = [default_label(path, keep_names=keep_names) for name, path in images.items() if name not in labelled]
    problems += [(name, f"It has no file in labels{split}.") for name in unlabelled]
    problems += [(name, f"It has no file in images{split}.") for name in labelled if name not in images]
    refuse_cases(problems)
    cases = [
        LabelledCase(name, name, organ, images[name], path, lesions.get(name), segment, description.labels)
        for name, path in labels
    ]
    for name, path in _entries(dataset / f"shapes{split}"):
        cases.append(LabelledCase(name, name, organ, None, path, None, segment, description.labels))
    return cases


def _with_patients(dataset: Path, cases: list[LabelledCase], keep_names: bool) -> list[LabelledCase]:
    """Scans of one patient, which cases.csv names, must stay together when cases are left out."""
    table = dataset / "cases.csv"
    if not cases or not table.is_file():
        return cases
    patients: dict[str, str] = {}
    for line, row in read_rows(table, _PATIENT_COLUMNS, ("case", "patient")).items():
        name = case_label(row["case"]) if row["case"].lower().endswith(SCAN_SUFFIXES) else row["case"]
        if patients.setdefault(plain_name(name), row["patient"]) != row["patient"] and name:
            raise InputError(f"cases.csv, line {line}, gives its case a second patient. Keep one row for each case.")
    unlisted = [case for case in cases if case.has_image and plain_name(case.name) not in patients]
    known = {plain_name(case_label(path)) for path in (*dataset.glob("*T[rs]/*"), *dataset.iterdir())}
    # A case may be new and a row left over, but both at once look like a name that was mistyped.
    if unlisted and (strays := sorted(patients.keys() - known - {plain_name(case.name) for case in cases} - {""})):
        fault = f'It has no row in cases.csv, whose row "{strays[0]}" names no case.'
        refuse_cases([(_shown(case, keep_names), fault) for case in unlisted])
    return [replace(case, patient=patients.get(plain_name(case.name)) or case.patient) for case in cases]


def _listed(table: Path, organ: Organ, split: Split, segment: str | None) -> list[LabelledCase]:
    cases, problems = [], []
    for line, row in read_rows(table, _PAIR_COLUMNS, ("image", "label")).items():
        try:
            if row["split"].casefold() not in _SPLITS:
                raise InputError(f'Its split is "{row["split"]}". Write Tr or Ts.')
            if _SPLITS[row["split"].casefold()] == split:
                case = _pair(table.parent, row, organ, segment)
                name = row["case"] or case.name
                cases.append(replace(case, name=name, patient=row["patient"], is_named_by_user=bool(row["case"])))
        except InputError as error:
            problems.append((f"{table.name}, line {line}", str(error)))
    refuse_cases(problems)
    # Where every patient's folder holds a ct.nii.gz, the folder tells the cases apart.
    counts = Counter(case.name for case in cases)
    names = [
        f"{(case.image or case.labels).parent.name}-{case.name}" if counts[case.name] > 1 else case.name
        for case in cases
    ]
    return [replace(case, name=name, patient=case.patient or name) for case, name in zip(cases, names, strict=True)]


def _pair(folder: Path, row: Row, organ: Organ, segment: str | None) -> LabelledCase:
    image, labels, lesions = (_located(folder, row[column]) for column in ("image", "label", "lesions"))
    if labels is None:
        raise InputError("It names no label.")
    if labels.is_dir():
        return approved_case(labels, organ)
    number = row["series"].removesuffix(".0")  # As pandas writes a column with blanks.
    if number and not number.isdecimal():
        raise InputError(f'Its series is "{row["series"]}". Write a whole number.')
    name, series = case_label(image or labels), int(number) if number else None
    named = read_description(folder).labels
    return LabelledCase(name, name, organ, image, labels, lesions, row["segment"] or segment, named, series)


def _located(folder: Path, cell: str) -> Path | None:
    """Paths count from the CSV's folder, and may have been written on Windows or macOS."""
    if not cell:
        return None
    for spelling in (cell, normalize("NFC", cell), normalize("NFD", cell)):
        path = folder / spelling.replace("\\", "/")
        with suppress(OSError):
            if path.exists():
                return path
    raise InputError(f'There is no file "{cell}". Paths count from the folder of the CSV.')
