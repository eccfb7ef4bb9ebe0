"""The cases in a batch folder as they now stand, in the order in which to review them."""

import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from lrsd.case.case import Case
from lrsd.case.measurements import Measurement
from lrsd.errors import ResultError
from lrsd.export.batch_folder.ledger import read_ledger
from lrsd.export.folder import REPORT, edited_files, is_result, read_result
from lrsd.export.report import lesion_record
from lrsd.runtime.transaction import complete_move


@dataclass(frozen=True)
class Entry:
    label: str
    folder: Path | None
    """None for a scan without a result."""
    verdict: Literal["good", "doubtful", "refused", "waiting"]
    reasons: tuple[str, ...] = ()
    status: str = "unreviewed"
    organs: tuple[Measurement, ...] = ()
    fingerprint: str = ""
    model_hashes: tuple[str, ...] = ()
    lesions: tuple[dict[str, Any], ...] = field(default=(), compare=False, repr=False)
    """As in `report.json`."""


def list_results(folder: Path | str) -> list[Entry]:
    """The result folders in `folder`: flagged and doubtful ones first, approved ones last."""
    folder = Path(folder)
    if not folder.is_dir():
        raise ResultError(f"There is no folder {folder}. Check the path.")
    return sorted(map(read_entry, result_folders(folder)), key=_urgency)


def result_folders(folder: Path) -> list[Path]:
    return [each for each in folder.iterdir() if not each.name.startswith(".") and each.is_dir() and is_result(each)]


def list_cases(folder: Path | str) -> list[Entry]:
    """The results, and with them the batch's scans that were refused or are still waiting."""
    results = {entry.folder.name: entry for entry in list_results(folder) if entry.folder}
    ledger = read_ledger(Path(folder))
    if ledger is None:
        return list(results.values())
    results = {name: entry for name, entry in results.items() if ledger.superseded.get(name) != entry.fingerprint}
    others = []
    for item in ledger.items.values():
        if item.refusal is not None:
            others.append(Entry(item.label, None, "refused", (item.refusal,)))
        elif item.folder not in results:
            others.append(Entry(item.label, None, "waiting"))
        elif item.renamed and results[item.folder].label == item.label:  # or else a reviewer has named it
            results[item.folder] = replace(results[item.folder], label=item.renamed)
    return sorted([*results.values(), *others], key=_urgency)


def read_entry(folder: Path) -> Entry:
    """A result as it now stands. It is opened only if it was edited by hand since its report was written."""
    entry = _reported(folder)
    if not entry.organs:
        return entry
    try:
        if not edited_files(folder):
            return entry
        case = read_result(folder)
    except (OSError, ResultError) as refusal:
        reason = str(refusal).replace(f"{folder}{os.sep}", "")
        return replace(entry, verdict="doubtful", reasons=(reason,), status="unreviewed")
    return entry_of(case, folder)


def entry_of(case: Case, folder: Path) -> Entry:
    return Entry(
        label=case.label,
        folder=folder,
        verdict=case.verdict.level,
        reasons=case.verdict.reasons,
        status=case.status,
        organs=case.measurements(),
        fingerprint=case.fingerprint,
        model_hashes=tuple(fit.model_hash for fit in case.fits),
        lesions=tuple(lesion_record(case, lesion) for lesion in case.lesions()),
    )


def _reported(folder: Path) -> Entry:
    try:
        complete_move(folder, REPORT)
        report = json.loads((folder / REPORT).read_bytes())
        return Entry(
            label=str(report["label"]),
            folder=folder,
            verdict="good" if report["verdict"] == "good" else "doubtful",
            reasons=tuple(map(str, report["reasons"])),
            status=str(report["status"]),
            organs=tuple(
                Measurement(**{name: organ[name] for name in Measurement.__dataclass_fields__})
                for organ in report["organs"]
            ),
            fingerprint=report["scan"]["fingerprint"],
            model_hashes=tuple(dict(report["model"]["hashes"]).values()),
            lesions=tuple(map(dict, report["lesions"])),
        )
    except (OSError, ValueError, LookupError, TypeError):
        return Entry(folder.name, folder, "doubtful", (f"Its {REPORT} is damaged. Open the result and save it again.",))


def _urgency(entry: Entry) -> tuple[bool, int, str]:
    rank = 0 if entry.status == "flagged" else ("doubtful", "refused", "good", "waiting").index(entry.verdict)
    return entry.status == "approved", rank, entry.label.casefold()
