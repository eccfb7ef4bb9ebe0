"""Tools as a row of icons, or as the entries of a menu."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import qt
from slicer.i18n import tr as _

from LRSDSegmentationLib.panel.section import Section
from LRSDSegmentationLib.tools.tool import Tool

_ICONS = Path(__file__).parents[2] / "Resources" / "Icons"
_ICON_PIXELS = 22
_GAP_PIXELS = 8


class ToolRow:
    """At most one of its tools is in hand. `radiusRow` holds a caption, a slider and a label."""

    def __init__(
        self, section: Section, kinds: Iterable[Iterable[type[Tool]]], row: qt.QWidget, radiusRow: qt.QWidget
    ) -> None:
        groups = [[kind(section.session, section) for kind in group] for group in kinds]
        self._tools, self._radiusRow = [tool for group in groups for tool in group], radiusRow
        self._buttons = _fillRow(row, groups, lambda tool: section.attempt(lambda: self._toggle(tool)))
        self._slider, self._label = (radiusRow.layout().itemAt(index).widget() for index in (1, 2))
        self._slider.connect("valueChanged(int)", self._setRadius)
        self._showControls()

    @property
    def inHand(self) -> Tool | None:
        return next((tool for tool in self._tools if tool.inHand), None)

    def refresh(self) -> None:
        for tool in self._tools:
            tool.refresh()
        self._showControls()

    def putDown(self) -> None:
        for tool in self._tools:
            tool.putDown()

    def leave(self) -> None:
        for tool in self._tools:
            tool.leave()
        self._showControls()

    def _showControls(self) -> None:
        inHand = self.inHand
        for tool, button in zip(self._tools, self._buttons, strict=True):
            button.checked = tool is inHand
        radius = None if inHand is None else inHand.radiusMm
        self._radiusRow.visible = radius is not None
        if radius is not None:
            self._slider.value = round(radius)
            self._label.text = _("{mm} mm").format(mm=round(radius))

    def _toggle(self, tool: Tool) -> None:
        wasInHand = tool.inHand
        self.putDown()
        if not wasInHand:
            tool.takeUp()

    def _setRadius(self, mm: int) -> None:
        if (tool := self.inHand) is not None and tool.radiusMm != mm:
            tool.radiusMm = float(mm)
            self.refresh()


def _fillRow(row: qt.QWidget, groups: Iterable[Iterable[Tool]], chosen: Callable[[Tool], None]) -> list[qt.QToolButton]:
    layout = row.layout()
    buttons: list[qt.QToolButton] = []
    for group in groups:
        if buttons:
            layout.addSpacing(_GAP_PIXELS)
        for tool in group:
            button = qt.QToolButton(row)
            button.objectName, button.accessibleName = f"{tool.name}Button", tool.title
            button.icon = qt.QIcon(str(_ICONS / f"{tool.icon or tool.name}.svg"))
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
