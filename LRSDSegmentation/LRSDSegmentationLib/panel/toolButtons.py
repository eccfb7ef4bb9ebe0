"""Tools as a row of icons, or as the entries of a menu."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import qt

from LRSDSegmentationLib.tools.tool import Tool

_ICONS = Path(__file__).parents[2] / "Resources" / "Icons"
_ICON_PIXELS = 22
_GAP_PIXELS = 8


def fillRow(row: qt.QWidget, groups: Iterable[Iterable[Tool]], chosen: Callable[[Tool], None]) -> list[qt.QToolButton]:
    layout = row.layout()
    buttons: list[qt.QToolButton] = []
    for group in groups:
        if buttons:
            layout.addSpacing(_GAP_PIXELS)
        for tool in group:
            button = qt.QToolButton(row)
            button.objectName, button.accessibleName = f"{tool.name}Button", tool.title
            button.icon = qt.QIcon(str(_ICONS / f"{tool.name}.svg"))
            button.iconSize = qt.QSize(_ICON_PIXELS, _ICON_PIXELS)
            button.toolTip = f"{tool.title}\n{tool.details}".strip()
            button.checkable = button.autoRaise = True
            button.connect("clicked()", partial(chosen, tool))
            layout.addWidget(button)
            buttons.append(button)
    layout.addStretch(1)
    return buttons


def fillMenu(button: qt.QPushButton, tools: Iterable[Tool], chosen: Callable[[Tool], None]) -> None:
    menu = qt.QMenu(button)
    for tool in tools:
        action = menu.addAction(tool.title)
        action.objectName = f"{tool.name}Action"
        action.connect("triggered()", partial(chosen, tool))
    button.setMenu(menu)
