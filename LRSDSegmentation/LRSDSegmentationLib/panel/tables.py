"""The engine's tables in the panel."""

from collections.abc import Collection

import qt
from slicer.i18n import tr as _

from lrsd.runtime.tables import Table

_MOST_ROWS = 8


def fillTable(widget: qt.QTableWidget, table: Table, widest: int) -> None:
    """Tall enough for eight rows, and no taller than its own need. Column `widest` takes the room that is left."""
    widget.visible = bool(table.rows)
    widget.rowCount, widget.columnCount = len(table.rows), len(table.headings)
    widget.setHorizontalHeaderLabels([_(heading) for heading in table.headings])
    for row, cells in enumerate(table.rows):
        for column, text in enumerate(cells):
            item = qt.QTableWidgetItem(text)
            item.setToolTip(text)
            widget.setItem(row, column, item)
    header = widget.horizontalHeader()
    header.setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    header.setSectionResizeMode(widest, qt.QHeaderView.Stretch)
    rows = min(len(table.rows), _MOST_ROWS) * widget.verticalHeader().defaultSectionSize
    widget.setFixedHeight(rows + header.sizeHint.height() + 2 * widget.frameWidth)


def markRows(widget: qt.QTableWidget, rows: Collection[int]) -> None:
    widget.clearSelection()
    for row in rows:
        widget.setRangeSelected(qt.QTableWidgetSelectionRange(row, 0, row, widget.columnCount - 1), True)
