"""Measure: each accepted lesion's calipers, the targets and their sum, and the parenchyma."""

from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.lesions import Lesion
from lrsd.case.parenchyma import parenchyma_lines
from lrsd.case.targets import departures_from_recist, target_lines, targets
from lrsd.runtime.tables import Table
from lrsd.tools.lesion_calipers import move_calipers, reset_calipers
from lrsd.tools.lesion_targets import mark_targets
from LRSDSegmentationLib.panel.section import Section, Ui, addSections, showText
from LRSDSegmentationLib.panel.tables import fillTable, markRows
from LRSDSegmentationLib.scene import views
from LRSDSegmentationLib.scene.geometry import toWorld
from LRSDSegmentationLib.session import Session
from LRSDSegmentationLib.tools.calipers import CaliperLines, Ends, Key

_MOST_DRAWN = 8


class MeasureSection(Section):
    def __init__(self, ui: Ui, session: Session) -> None:
        addSections(ui, "Measure.ui")
        super().__init__(ui, session, ui.measureMessage)
        self.calipers = CaliperLines(lambda key, ends: self.attempt(lambda: self._move(key, ends)))
        self._listed: Case | None = None
        self._rows: list[Lesion] = []
        ui.measureSection.connect("contentsCollapsed(bool)", lambda: session.notify())
        ui.measureTable.connect("cellClicked(int,int)", lambda row: self.attempt(lambda: self._goTo(self._rows[row])))
        self.onClick(ui.targetButton, self._toggleTarget)
        self.onClick(ui.resetCalipersButton, self._reset)

    def refresh(self) -> None:
        ui, result = self.ui, self.session.result
        ui.measureSection.enabled = result is not None
        if result is None or (ui.measureSection.collapsed and not ui.sideBySideBox.checked):
            self.leave()
            return
        case, chosen = result.case, [each for each in result.selection.lesions if each.decision != "rejected"]
        self.calipers.show([*chosen, *targets(case)][:_MOST_DRAWN], result.parent)
        ui.targetButton.enabled = bool(chosen)
        ui.targetButton.checked = bool(chosen) and all(each.is_target for each in chosen)
        ui.resetCalipersButton.enabled = len(chosen) == 1 and chosen[0].calipers.moved
        if case is not self._listed and not ui.measureSection.collapsed:
            self._list(case)
        markRows(ui.measureTable, [row for row, lesion in enumerate(self._rows) if lesion in chosen])

    def leave(self) -> None:
        self.calipers.clear()
        self._listed, self._rows = None, []
        for widget in (self.ui.measureTable, self.ui.targetSumLabel, self.ui.parenchymaLabel):
            widget.visible = False

    def _list(self, case: Case) -> None:
        ui = self.ui
        self._listed, self._rows = case, [lesion for lesion in case.lesions() if lesion.decision == "accepted"]
        rows = [
            (
                str(lesion.id),
                f"{lesion.diameter_mm:.1f}",
                f"{lesion.short_axis_mm:.1f}",
                _("moved") if lesion.calipers.moved else "",
                _("yes") if lesion.is_target else "",
            )
            for lesion in self._rows
        ]
        headings = _("Lesion"), _("Longest, mm"), _("Short, mm"), _("Calipers"), _("Target")
        fillTable(ui.measureTable, Table(headings, rows), 4)
        lines = target_lines(case) or [_("This result has no target. Select a lesion, and press Target.")]
        showText(ui.targetSumLabel, "\n".join(lines), "warning" if departures_from_recist(targets(case)) else "")
        showText(ui.parenchymaLabel, "\n".join(parenchyma_lines(case)))

    def _goTo(self, lesion: Lesion) -> None:
        self.result.selection.chooseLesions([lesion.id])
        views.jumpTo(toWorld(lesion.calipers.long.middle, self.result.parent))

    def _move(self, key: Key, ends: Ends) -> None:
        number, axis = key
        self.result.edit(lambda case: case.with_edit(move_calipers(case, number, **{axis: ends})))

    def _toggleTarget(self) -> None:
        chosen = self.result.selection.lesions
        numbers, wanted = [each.id for each in chosen], not all(each.is_target for each in chosen)
        self.result.edit(lambda case: case.with_edit(mark_targets(case, numbers, is_target=wanted)))

    def _reset(self) -> None:
        number = self.result.selection.oneLesion().id
        self.result.edit(lambda case: case.with_edit(reset_calipers(case, number)))
        self._goTo(self.result.case.lesion(number))
