"""The folder of a comparison: figures for programs, a table, a plot and a page."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from lrsd.case.follow_up.comparison import ChosenPair, Comparison, percent_change
from lrsd.case.follow_up.course import FollowUp
from lrsd.case.follow_up.response import Response
from lrsd.errors import ResultError
from lrsd.export.follow_up.page import follow_up_page
from lrsd.export.follow_up.pictures import sums_plot
from lrsd.export.follow_up.tables import SCOPE, caution_lines, numbers
from lrsd.export.report import rounded
from lrsd.geometry.volume import triple
from lrsd.runtime.files import delete
from lrsd.runtime.outputs import check_folder
from lrsd.runtime.tables import Table
from lrsd.runtime.transaction import complete_move, transaction

FIGURES, TABLE, PLOT, PAGE = "comparison.json", "comparison.csv", "comparison.png", "comparison.html"
FORMAT = 1


def check_target(folder: Path, *, replace: bool) -> None:
    check_folder(folder)
    complete_move(folder, FIGURES)
    if not replace and (taken := [name for name in (FIGURES, TABLE, PLOT, PAGE) if (folder / name).exists()]):
        raise ResultError(
            f"{folder} already holds {taken[0]}. Choose another folder, or ask for it to be replaced (--replace)."
        )


def write_comparison(follow_up: FollowUp, folder: Path | str, *, replace: bool = False) -> None:
    """Write all of a comparison's files, or none. Other files in the folder are left alone."""
    folder = Path(folder).resolve()
    check_target(folder, replace=replace)
    plot = None if follow_up.smallest is None else sums_plot(follow_up)
    with transaction(folder, FIGURES) as draft:
        (draft / FIGURES).write_text(json.dumps(figures(follow_up), indent=2) + "\n", encoding="utf-8")
        (draft / PAGE).write_text(follow_up_page(follow_up, plot), encoding="utf-8", errors="replace")
        _table(follow_up).write_csv(draft / TABLE)
        if plot is not None:
            (draft / PLOT).write_bytes(plot)
    if plot is None:
        delete(folder / PLOT)


def with_saved_pairs(follow_up: FollowUp, folder: Path | str) -> FollowUp:
    """With the pairs that the user set for the same scans in the comparison that `folder` holds, if it holds one."""
    path = Path(folder) / FIGURES
    if not path.is_file():
        return follow_up
    try:
        saved = json.loads(path.read_bytes())["steps"]
        return replace(follow_up, steps=tuple(with_stored_choices(step, saved) for step in follow_up.steps))
    except (ValueError, TypeError, LookupError) as cause:
        raise ResultError(
            f"{path} is damaged, so the pairs that were set in it cannot be read. Move it away to start anew."
        ) from cause


def stored_choices(step: Comparison) -> dict[str, Any]:
    """The pairs that the user has set, as JSON holds them."""
    return {"scans": [step.earlier.fingerprint, step.later.fingerprint], "chosen": list(map(asdict, step.chosen))}


def with_stored_choices(step: Comparison, stored: list[dict[str, Any]]) -> Comparison:
    """Of several `stored_choices`, takes those that are of this step's two scans."""
    chosen = tuple(
        _chosen_pair(pair)
        for each in stored
        if each["scans"] == [step.earlier.fingerprint, step.later.fingerprint]
        for pair in each["chosen"]
    )
    return replace(step, chosen=chosen) if chosen else step


def _chosen_pair(stored: dict[str, Any]) -> ChosenPair:
    earlier, later = (None if stored[key] is None else int(stored[key]) for key in ("earlier", "later"))
    here, there = (None if stored[key] is None else triple(stored[key]) for key in ("earlier_lps", "later_lps"))
    return ChosenPair(earlier, later, here, there)


def figures(follow_up: FollowUp) -> dict[str, Any]:
    steps = list(map(_step, follow_up.steps))
    dates = [
        {
            "label": case.label,
            "date": follow_up.dates[number - 1].isoformat() if follow_up.dates else None,
            "status": case.status,
            "response": _response(follow_up.responses[number]) if number in follow_up.responses else None,
        }
        for number, case in enumerate(follow_up.cases, 1)
    ]
    return rounded(
        {
            "format": FORMAT,
            **{key: steps[-1][key] for key in ("pairs", "changes", "undecided")},
            "response": _response(follow_up.response),
            "scope": SCOPE,
            "notes": caution_lines(follow_up),
            "reference": follow_up.reference,
            "smallest": follow_up.smallest,
            "dates": dates,
            "steps": steps,
        }
    )


def _step(step: Comparison) -> dict[str, Any]:
    changes = [
        {
            "kind": change.kind,
            "earlier": [lesion.id for lesion in change.earlier],
            "later": [lesion.id for lesion in change.later],
            "diameter_mm": change.diameters_mm,
            "diameter_percent": percent_change(*change.diameters_mm),
            "volume_ml": change.volumes_ml,
            "volume_percent": percent_change(*change.volumes_ml),
            "chosen": change.chosen,
            "doubt": change.doubt,
        }
        for change in step.changes
    ]
    return {
        "pairs": [pair._asdict() for pair in step.pairs],
        "changes": changes,
        "undecided": dict(zip(("earlier", "later"), step.undecided, strict=True)),
        "likeness": asdict(step.likeness),
        **stored_choices(step),
    }


def _response(response: Response) -> dict[str, Any]:
    return asdict(response) | {
        "from_reference_percent": response.from_reference_percent,
        "from_smallest_percent": response.from_smallest_percent,
    }


def _table(follow_up: FollowUp) -> Table:
    headings = ["later_date", "earlier", "later", "kind", "earlier_mm", "later_mm", "earlier_ml", "later_ml", "doubt"]
    rows = [
        (date, numbers(each.earlier), numbers(each.later), each.kind, *each.diameters_mm, *each.volumes_ml, each.doubt)
        for date, step in enumerate(follow_up.steps, 2)
        for each in step.changes
    ]
    return Table(headings, rows)
