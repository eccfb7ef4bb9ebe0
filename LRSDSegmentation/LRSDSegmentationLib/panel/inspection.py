"""Inspect: the lesion map, the lesion-corrected image and the candidates."""

from collections.abc import Callable
from functools import partial

import numpy as np
import qt
from slicer.i18n import tr as _

from lrsd.case.edits import Decision
from lrsd.case.lesions import Lesion
from lrsd.case.structures import lesion_name
from lrsd.tools.lesion_decision import decide
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.panel.section import Section, Ui, waitCursor
from LRSDSegmentationLib.scene import overlays, views
from LRSDSegmentationLib.scene.geometry import flipped, toWorld
from LRSDSegmentationLib.session import Session
from LRSDSegmentationLib.tools.picker import Picker

_AFTER_DRAG_MS = 200
_SORT_KEYS: tuple[Callable[[Lesion], float], ...] = (
    lambda lesion: lesion.id,
    lambda lesion: -lesion.volume_ml,
    lambda lesion: -lesion.diameter_mm,
    lambda lesion: lesion.mean_hu or 0.0,
    lambda lesion: lesion.contrast_hu,
    lambda lesion: -1.0 if lesion.confidence is None else -lesion.confidence,
)
"""For each column of the table."""


class InspectSection(Section):
    def __init__(self, ui: Ui, session: Session) -> None:
        super().__init__(ui, session, ui.inspectMessage)
        self._map, self._corrected, self._candidates = (
            overlays.LesionMap(),
            overlays.CorrectedImage(),
            overlays.Candidates(),
        )
        self._listed: tuple[Lesion, ...] = ()
        self._sortedBy = 0
        self._picker = Picker(lambda ras: self.attempt(lambda: self._addAt(ras)), session.notify)
        self._afterDrag = Later(lambda: self.attempt(self._applyThreshold), _AFTER_DRAG_MS)
        header = ui.lesionTable.horizontalHeader()
        header.setSectionResizeMode(qt.QHeaderView.Stretch)
        header.setSectionResizeMode(0, qt.QHeaderView.ResizeToContents)
        header.connect("sectionClicked(int)", self._sortBy)
        ui.lesionTable.connect("itemSelectionChanged()", self._goToLesion)
        ui.lesionTable.connect("cellClicked(int,int)", self._goToLesion)
        ui.thresholdSlider.connect("valueChanged(int)", self._previewThreshold)
        self.onClick(ui.lesionMapBox, session.notify)
        self.onClick(ui.correctedBox, session.notify)
        self.onClick(ui.acceptButton, partial(self._decide, "accepted"))
        self.onClick(ui.rejectButton, partial(self._decide, "rejected"))
        self.onClick(ui.addLesionButton, self._pickLesion)

    def say(self, text: str, mood: str = "") -> None:
        if self.ui.correctedBox.checked:
            warning = _("The views show a computed image without lesions, not the scan.")
            text, mood = f"{warning}\n{text}".strip(), mood or "warning"
        super().say(text, mood)

    def refresh(self) -> None:
        ui, result, run = self.ui, self.session.result, self.session.run
        ui.inspectSection.enabled = result is not None
        ui.addLesionButton.checked = self._picker.active
        self._list(() if result is None else result.case.lesions())
        if result is None:
            return
        case, parent = result.case, result.parent
        if not self._afterDrag.pending:
            ui.thresholdSlider.blockSignals(True)
            ui.thresholdSlider.maximum = max(overlays.mapReach(case), round(case.threshold_hu))
            ui.thresholdSlider.value = round(case.threshold_hu)
            ui.thresholdSlider.blockSignals(False)
        # The map would paint the lesions back in, and the atlas needs its place in the views.
        ui.lesionMapBox.enabled = not ui.correctedBox.checked and not (run is not None and run.showsAtlas)
        self._showMap()
        if ui.correctedBox.checked:
            self._corrected.show(case, parent, result.ensureVolume())
        else:
            self._corrected.clear()
        self._candidates.show(case, parent)

    def leave(self) -> None:
        self._picker.stop()
        self._afterDrag.cancel()
        self.ui.correctedBox.checked = False
        self.say("")
        for overlay in (self._map, self._corrected, self._candidates):
            overlay.clear()

    @property
    def _chosen(self) -> list[Lesion]:
        return [self._listed[item.row()] for item in self.ui.lesionTable.selectedItems() if item.column() == 0]

    def _list(self, lesions: tuple[Lesion, ...]) -> None:
        table = self.ui.lesionTable
        lesions = tuple(sorted(lesions, key=_SORT_KEYS[self._sortedBy]))
        if lesions != self._listed:
            chosen = [lesion.id for lesion in self._chosen]
            self._listed = lesions
            table.blockSignals(True)
            table.clearSelection()
            table.rowCount = len(lesions)
            for row, lesion in enumerate(lesions):
                for column, text in enumerate(_cells(lesion)):
                    table.setItem(row, column, qt.QTableWidgetItem(text))
                if chosen == [lesion.id]:
                    table.selectRow(row)
            table.blockSignals(False)
        self._enableDecisions()

    def _enableDecisions(self) -> None:
        decisions = {lesion.decision for lesion in self._chosen}
        self.ui.acceptButton.enabled = bool(decisions - {"accepted"})
        self.ui.rejectButton.enabled = bool(decisions - {"rejected"})

    def _goToLesion(self) -> None:
        self._enableDecisions()
        if chosen := self._chosen:
            views.jumpTo(toWorld(chosen[-1].centre, self.result.parent))

    def _decide(self, decision: Decision) -> None:
        numbers = [lesion.id for lesion in self._chosen]
        with waitCursor():
            self.result.edit(lambda case: case.with_edit(decide(case, numbers, decision)))

    def _sortBy(self, column: int) -> None:
        self._sortedBy = column
        self._list(self._listed)

    def _pickLesion(self) -> None:
        if self._picker.active:
            self._picker.stop()
        else:
            self._picker.start(self.result.parent)
            self.say(_("Click inside the lesion in a slice view."))

    def _addAt(self, ras: np.ndarray) -> None:
        with waitCursor():
            self.result.edit(lambda case: case.with_lesion_at(flipped(ras)))

    def _showMap(self) -> None:
        ui, result = self.ui, self.result
        hu = ui.thresholdSlider.value if self._afterDrag.pending else result.case.threshold_hu
        ui.thresholdLabel.text = _("±{hu} HU").format(hu=round(hu))
        if ui.lesionMapBox.enabled and ui.lesionMapBox.checked:
            self._map.show(result.case, hu, result.parent, result.ensureVolume())
        else:
            self._map.clear()

    def _previewThreshold(self) -> None:
        """The map follows the slider at once, and the case takes the value when it rests."""
        self._afterDrag.request()
        self._showMap()

    def _applyThreshold(self) -> None:
        self.result.edit(lambda case: case.with_threshold(self.ui.thresholdSlider.value))


def _cells(lesion: Lesion) -> tuple[str, ...]:
    names = {
        "candidate": _("Candidate {number}"),
        "accepted": lesion_name(lesion.id),
        "rejected": _("Rejected {number}"),
    }
    return (
        names[lesion.decision].format(number=lesion.id),
        f"{lesion.volume_ml:.1f}",
        f"{lesion.diameter_mm:.0f}",
        "" if lesion.mean_hu is None else f"{lesion.mean_hu:.0f}",
        _("outside") if lesion.is_outside else _("darker") if lesion.appearance == "darker" else _("brighter"),
        "" if lesion.confidence is None else f"{lesion.confidence:.0%}",
    )
