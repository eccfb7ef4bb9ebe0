"""The table of a cohort's cases."""

from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from lrsd.export.batch_folder.listing import Entry
from LRSDSegmentationLib.cohort import Cohort

SORT_KEYS: tuple[Callable[[Entry], Any], ...] = (
    lambda entry: entry.label.casefold(),
    lambda entry: ("doubtful", "refused", "good", "waiting").index(entry.verdict),
    lambda entry: ("flagged", "unreviewed", "approved").index(entry.status) if entry.folder else 3,
    lambda entry: -sum(organ.volume_ml for organ in entry.organs),
    lambda entry: -sum(organ.lesion_ml + organ.candidate_ml for organ in entry.organs),
)
"""For each column."""


class CaseList:
    def __init__(self, table: qt.QTableWidget, chosen: Callable[[int], None], sortBy: Callable[[int], None]) -> None:
        self._table = table
        self._shown: list[tuple[Entry, bool]] = []
        header = table.horizontalHeader()
        header.setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        header.setSectionResizeMode(0, qt.QHeaderView.Stretch)
        header.connect("sectionClicked(int)", sortBy)
        table.connect("cellClicked(int,int)", chosen)

    def show(self, cohort: Cohort | None) -> None:
        table = self._table
        failed: set[Path] = set() if cohort is None or cohort.writer.busy else set(cohort.held)
        old, self._shown = self._shown, [(each, each.folder in failed) for each in (cohort.entries if cohort else ())]
        table.visible = cohort is not None
        table.rowCount = len(self._shown)
        for row, (entry, isUnsaved) in enumerate(self._shown):
            if row >= len(old) or old[row][0] is not entry or old[row][1] != isUnsaved:
                for column, text in enumerate(_cells(entry, isUnsaved)):
                    item = qt.QTableWidgetItem(text)
                    # A tooltip may be taken for rich text, so it is made that.
                    item.setToolTip("".join(f"<p>{escape(line)}</p>" for line in (entry.label, *entry.reasons)))
                    table.setItem(row, column, item)
        rows = [row for row, (entry, _unsaved) in enumerate(self._shown) if cohort and entry.folder == cohort.current]
        if cohort is None or cohort.current is None or not rows:
            table.clearSelection()
        elif {item.row() for item in table.selectedItems()} != set(rows):
            table.selectRow(rows[0])


def _cells(entry: Entry, isUnsaved: bool) -> tuple[str, ...]:
    verdicts = {"good": _("good"), "doubtful": _("doubtful"), "refused": _("refused"), "waiting": _("waiting")}
    statuses = {"approved": _("approved"), "flagged": _("flagged")}
    cells = (
        entry.label,
        verdicts[entry.verdict],
        _("not saved") if isUnsaved else statuses.get(entry.status, ""),
    )
    if not entry.organs:
        return *cells, "", ""
    organ, accepted, undecided = (
        sum(getattr(each, name) for each in entry.organs) for name in ("volume_ml", "lesion_ml", "candidate_ml")
    )
    isAssessed = all(each.burden_assessed for each in entry.organs)
    return *cells, f"{organ:.0f}", f"{accepted:.1f}" if isAssessed else f"{accepted + undecided:.1f}?"
