"""A batch's two tables and its contact sheet."""

import os
from collections import Counter
from collections.abc import Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

from lrsd.case.measurements import Measurement
from lrsd.errors import LrsdError, ResultError
from lrsd.export.batch_folder.ledger import LESION_TABLE, SHEET, TABLE
from lrsd.export.batch_folder.listing import Entry, list_cases
from lrsd.export.folder import PAGE, PREVIEW
from lrsd.runtime.files import replacing
from lrsd.runtime.tables import Cell, Table

_FIGURES = (
    *("organ", "volume_ml", "incomplete", "mean_hu"),
    *("candidate_count", "candidate_ml", "lesion_count", "lesion_ml", "burden_percent", "burden_assessed"),
)
_COLUMNS = ("case", "verdict", "status", *_FIGURES, "reasons", "folder")
_VERSION_1_HEADING = ",".join(name for name in _COLUMNS if name != "burden_assessed")
_LESION_FIGURES = (
    *("organ", "decision", "target", "volume_ml", "diameter_mm", "short_axis_mm"),
    *("mean_hu", "contrast_hu", "confidence", "outside_ml"),
)
_LESION_COLUMNS = ("case", "status", "lesion", *_LESION_FIGURES, "x_lps", "y_lps", "z_lps", "folder")
_TITLE = "<title>Segmented scans</title>"
_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 1.5em; color: #1b1f23; background: #f5f6f8 }
main { display: grid; gap: 1em; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr)) }
article { background: white; border-top: 5px solid #889; padding: .6em .9em; break-inside: avoid }
article, h2 { overflow-wrap: anywhere }
h2 { font-size: 1.1em; margin: 0 }
p, ul { margin: .35em 0 }
img { width: 100% }
.good, .approved { border-color: #2e7d32 }
.doubtful:not(.approved), .flagged { border-color: #e69500 }
.refused { border-color: #c62828 }
"""


def summarise(folder: Path | str) -> list[Entry]:
    """Write the tables and the contact sheet of the cases in `folder`, with all corrections and approvals so far."""
    folder = Path(folder)
    entries = list_cases(folder)
    if not entries:
        raise ResultError(f"{folder} holds no result folders. Choose the output folder of a batch.")
    check_lists(folder)
    _table(entries).write_csv(folder / TABLE)
    _lesion_table(entries).write_csv(folder / LESION_TABLE)
    with replacing(folder / SHEET) as partial:
        partial.write_text(_page(entries), encoding="utf-8", errors="replace")
    return entries


def refresh_summary(result: Path) -> None:
    """After a change to a result, bring the tables and the sheet beside it up to date, if it has them."""
    folder = result.resolve().parent
    try:
        lists = _own_lists(folder)
        # A batch of the first release has no table of lesions. A file of the user's in its place is refused by name.
        lists.pop(LESION_TABLE, None)
        if lists and all(lists.values()):
            summarise(folder)
    except (OSError, LrsdError) as cause:
        raise ResultError(
            f"The result is saved, but {folder / TABLE} is out of date: {cause}. Close programs that have it open, "
            "and run `lrsd summarise`."
        ) from cause


def check_lists(folder: Path) -> None:
    """Refuse to replace a file of the user's that has the name of one of the lists."""
    for name, is_ours in _own_lists(folder).items():
        if not is_ours:
            raise ResultError(
                f"{folder} already holds a {name} of your own, which would be replaced. "
                "Rename it, or choose another folder."
            )


def _own_lists(folder: Path) -> dict[str, bool]:
    """For each list that exists, whether it begins as ours do."""
    found = {}
    beginnings = {
        TABLE: {",".join(_COLUMNS), _VERSION_1_HEADING},
        LESION_TABLE: {",".join(_LESION_COLUMNS)},
        SHEET: {_TITLE},
    }
    for name, marks in beginnings.items():
        if (folder / name).is_file():
            with (folder / name).open("rb") as file:
                start = file.read(1024).decode(errors="replace")
            found[name] = any(line.lstrip("\ufeff") in marks for line in start.splitlines())
    return found


def tally(entries: Sequence[Entry]) -> str:
    counts = Counter(entry.verdict for entry in entries)
    parts = [
        f"{counts[verdict]} {verdict}" for verdict in ("good", "doubtful", "refused", "waiting") if counts[verdict]
    ]
    models = len({entry.model_hashes for entry in entries} - {()})
    mixed = f" The results are of {models} different models." if models > 1 else ""
    return f"{len(entries)} {'scan' if len(entries) == 1 else 'scans'}: {', '.join(parts)}.{mixed}"


def _table(entries: Sequence[Entry]) -> Table:
    """One row for each organ of each case."""
    rows: list[list[Cell]] = []
    for entry in entries:
        folder, status = (entry.folder.name, entry.status) if entry.folder else (None, None)
        for organ in entry.organs or [None]:
            figures = [getattr(organ, name, None) for name in _FIGURES]
            rows.append([entry.label, entry.verdict, status, *figures, " ".join(entry.reasons), folder])
    return Table(list(_COLUMNS), rows)


def _lesion_table(entries: Sequence[Entry]) -> Table:
    """One row for each lesion that is accepted or undecided. A figure that an earlier release lacks is left empty."""
    rows: list[list[Cell]] = []
    for entry in entries:
        for lesion in entry.lesions:
            if entry.folder and lesion.get("decision") != "rejected":
                figures, centre = map(lesion.get, ("id", *_LESION_FIGURES)), lesion.get("centre_lps") or [None] * 3
                rows.append([entry.label, entry.status, *figures, *centre, entry.folder.name])
    return Table(list(_LESION_COLUMNS), rows)


def _page(entries: Sequence[Entry]) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{_TITLE}\n<style>{_STYLE}</style>\n<h1>Segmented scans</h1>\n"
        f"<p>{tally(entries)} Doubtful cases come first, approved ones last. "
        f'The figures are in <a href="{TABLE}">{TABLE}</a> and <a href="{LESION_TABLE}">{LESION_TABLE}</a>. '
        "For research only; not a medical device.</p>\n"
        f"<main>\n{''.join(map(_card, entries))}</main>\n</html>\n"
    )


def _card(entry: Entry) -> str:
    state = [entry.verdict, entry.status] if entry.folder else [entry.verdict]
    parts = [f"<h2>{escape(entry.label)}</h2>", f"<p><strong>{escape(', '.join(state).capitalize())}</strong></p>"]
    if entry.reasons:
        parts.append(f"<ul>{''.join(f'<li>{escape(reason)}</li>' for reason in entry.reasons)}</ul>")
    parts += [f"<p>{escape(describe(organ))}</p>" for organ in entry.organs]
    if entry.folder:
        link = f"./{quote(os.fsencode(entry.folder.name))}"
        parts.append(f'<a href="{link}/{PAGE}"><img src="{link}/{PREVIEW}" alt="The outline" loading="lazy"></a>')
    return f'<article class="{escape(" ".join(state))}">{"".join(parts)}</article>\n'


def describe(organ: Measurement) -> str:
    """An organ's figures in one line."""
    parts = [f"{organ.title}: {organ.volume_ml:.0f} ml{' (incomplete)' if organ.incomplete else ''}"]
    parts.append(f"lesion candidates: {organ.candidate_count} ({organ.candidate_ml:.1f} ml)")
    if organ.lesion_count:
        parts.append(f"accepted lesions: {organ.lesion_count} ({organ.lesion_ml:.1f} ml)")
    return "; ".join([*parts, f"burden: {organ.burden_text}"])
