"""The table of lesions. It shows the result's selection, and tells of the user's."""

from collections.abc import Callable, Sequence

import qt
from slicer.i18n import tr as _

from lrsd.case.lesions import Lesion
from LRSDSegmentationLib.scene.selection import lesionTitle

_SORT_KEYS: tuple[Callable[[Lesion], float], ...] = (
    lambda lesion: lesion.id,
    lambda lesion: -lesion.volume_ml,
    lambda lesion: -lesion.diameter_mm,
    lambda lesion: lesion.mean_hu or 0.0,
    lambda lesion: lesion.contrast_hu,
    lambda lesion: -1.0 if lesion.confidence is None else -lesion.confidence,
)
"""For each column."""
_WORD_COLUMNS = (0, 4)


class LesionList:
    def __init__(self, table: qt.QTableWidget, chosen: Callable[[list[int]], None]) -> None:
        self.lesions: list[Lesion] = []
        """In the order of the rows."""
        self._table = table
        self._cells: list[tuple[str, ...]] = []
        self._sortedBy = 0
        header = table.horizontalHeader()
        header.setSectionResizeMode(qt.QHeaderView.Stretch)
        for column in _WORD_COLUMNS:
            header.setSectionResizeMode(column, qt.QHeaderView.ResizeToContents)
        header.connect("sectionClicked(int)", self._sortBy)
        table.connect("itemSelectionChanged()", lambda: chosen(self._selected()))
        # A click on the selected row goes back to its lesion.
        table.connect("cellClicked(int,int)", lambda: chosen(self._selected()))

    def show(self, lesions: Sequence[Lesion], selected: Sequence[int]) -> None:
        table = self._table
        self.lesions = sorted(lesions, key=_SORT_KEYS[self._sortedBy])
        old, self._cells = self._cells, [_cells(lesion) for lesion in self.lesions]
        table.blockSignals(True)
        table.rowCount = len(self._cells)
        for row, texts in enumerate(self._cells):
            if row >= len(old) or texts != old[row]:
                for column, text in enumerate(texts):
                    table.setItem(row, column, qt.QTableWidgetItem(text))
        if set(selected) != set(self._selected()):
            table.clearSelection()
            for row, lesion in enumerate(self.lesions):
                if lesion.id in selected:
                    table.setRangeSelected(qt.QTableWidgetSelectionRange(row, 0, row, len(_SORT_KEYS) - 1), True)
                    table.setCurrentCell(row, 0, qt.QItemSelectionModel.NoUpdate)  # where the cursor keys go on from
                    table.scrollToItem(table.item(row, 0))
        table.blockSignals(False)

    def _selected(self) -> list[int]:
        return [self.lesions[item.row()].id for item in self._table.selectedItems() if item.column() == 0]

    def _sortBy(self, column: int) -> None:
        self._sortedBy = column
        self.show(self.lesions, self._selected())


def _cells(lesion: Lesion) -> tuple[str, ...]:
    return (
        lesionTitle(lesion),
        f"{lesion.volume_ml:.1f}",
        f"{lesion.diameter_mm:.0f}",
        "" if lesion.mean_hu is None else f"{lesion.mean_hu:.0f}",
        _("outside") if lesion.is_outside else _("darker") if lesion.appearance == "darker" else _("brighter"),
        "" if lesion.confidence is None else f"{lesion.confidence:.0%}",
    )
