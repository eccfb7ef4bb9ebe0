"""Inspect: the lesion map, the lesion-corrected image and the candidates."""

from functools import partial

from slicer.i18n import tr as _

from lrsd.case.edits import Decision
from lrsd.case.lesions import Lesion
from lrsd.errors import ResultError
from lrsd.tools.lesion_decision import decide
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.panel.colourBar import showColourBar
from LRSDSegmentationLib.panel.keys import Keys
from LRSDSegmentationLib.panel.lesionList import LesionList
from LRSDSegmentationLib.panel.section import EditingSection, Ui
from LRSDSegmentationLib.panel.toolButtons import fillMenu
from LRSDSegmentationLib.scene import overlays
from LRSDSegmentationLib.scene.surfaces import Candidates, Highlight
from LRSDSegmentationLib.session import Session
from LRSDSegmentationLib.tools import registry

_AFTER_DRAG_MS = 200


class InspectSection(EditingSection):
    def __init__(self, ui: Ui, session: Session, keys: Keys) -> None:
        super().__init__(ui, session, ui.inspectMessage)
        self._map, self._corrected = overlays.LesionMap(), overlays.CorrectedImage()
        self._candidates, self._highlight = Candidates(), Highlight()
        self._accepted: set[int] = set()
        self._list = LesionList(ui.lesionTable, lambda numbers: self.attempt(lambda: self.result.goToLesions(numbers)))
        self._afterDrag = Later(lambda: self.attempt(self._applyThreshold), _AFTER_DRAG_MS)
        ui.thresholdSlider.connect("valueChanged(int)", self._previewThreshold)
        self.onClick(ui.lesionMapBox, session.notify)
        self.onClick(ui.correctedBox, session.notify)
        self.onClick(ui.acceptButton, partial(self._decide, "accepted"))
        self.onClick(ui.rejectButton, partial(self._decide, "rejected"))
        inMenu = [kind(session, self) for kind in registry.LESION_MENU]
        fillMenu(ui.lesionMenuButton, inMenu, lambda tool: self.attempt(tool.takeUp))
        keys.add("M", ui.lesionMapBox.click)
        keys.add("N", partial(self.attempt, partial(self._step, 1)))
        keys.add("P", partial(self.attempt, partial(self._step, -1)))
        keys.add("A", partial(self.attempt, partial(self._decideAndGoOn, "accepted")))
        keys.add("X", partial(self.attempt, partial(self._decideAndGoOn, "rejected")))

    def say(self, text: str, mood: str = "") -> None:
        warning = _("The views show a computed image without lesions, not the scan.")
        if self.ui.correctedBox.checked:
            text = text.replace(warning, "").strip()
            text, mood = f"{warning}\n{text}".strip(), mood or "warning"
        super().say(text, mood)

    def refresh(self) -> None:
        super().refresh()
        ui, result = self.ui, self.session.result
        ui.inspectSection.enabled = result is not None
        if result is None:
            self._list.show((), ())
            ui.colourBar.visible = False
            return
        case, parent = result.case, result.parent
        self._showLesions()
        if not self._afterDrag.pending:
            ui.thresholdSlider.blockSignals(True)
            ui.thresholdSlider.maximum = max(overlays.differenceReach(case.fits[0].organ), round(case.threshold_hu))
            ui.thresholdSlider.value = round(case.threshold_hu)
            ui.thresholdSlider.blockSignals(False)
        # The map would paint the lesions back in.
        ui.lesionMapBox.enabled = not ui.correctedBox.checked
        self._showMap()
        if ui.correctedBox.checked:
            self._corrected.show(case, parent, result.ensureVolume())
        else:
            self._corrected.clear()

    def leave(self) -> None:
        self._afterDrag.cancel()
        self.ui.correctedBox.checked = False
        self.say("")
        for overlay in (self._map, self._corrected, self._candidates, self._highlight):
            overlay.clear()

    def _showLesions(self) -> None:
        result = self.result
        lesions, chosen = result.case.lesions(), result.selection.lesions
        self._list.show(lesions, [lesion.id for lesion in chosen])
        decisions = {lesion.decision for lesion in chosen}
        self.ui.acceptButton.enabled = bool(decisions - {"accepted"})
        self.ui.rejectButton.enabled = bool(decisions - {"rejected"})
        others = [lesion for lesion in lesions if lesion.decision == "candidate" and lesion not in chosen]
        self._candidates.show(map(result.meshes.ofLesion, others), result.parent)
        if (accepted := {lesion.id for lesion in result.case.corrections.accepted}) != self._accepted:
            # The slice views draw the newest outline on top, and that must be the highlight.
            self._accepted = accepted
            self._highlight.clear()
        self._highlight.show(map(result.meshes.ofLesion, [] if result.selection.isDragged else chosen), result.parent)

    def _decide(self, decision: Decision) -> None:
        numbers = [lesion.id for lesion in self.result.selection.lesions]
        if not numbers:
            raise ResultError(_("No lesion is selected. Press N to go to the first."))
        self.result.edit(lambda case: case.with_edit(decide(case, numbers, decision)))
        if decision == "rejected":
            self.result.selection.chooseLesions(())

    def _decideAndGoOn(self, decision: Decision) -> None:
        onward = [lesion.id for lesion in self._following(1)]
        self._decide(decision)
        undecided = {lesion.id for lesion in self.result.case.lesions() if lesion.decision == "candidate"}
        self.result.goToLesions([number for number in onward if number in undecided][:1])
        if not undecided:
            self.say(_("All candidates are decided."))

    def _step(self, by: int) -> None:
        self.result.goToLesions([lesion.id for lesion in self._following(by) if lesion.decision != "rejected"][:1])

    def _following(self, by: int) -> list[Lesion]:
        """All rows, from the one after the selection downwards or upwards, and round again."""
        rows, chosen = self._list.lesions[::by], {lesion.id for lesion in self.result.selection.lesions}
        first = max((row + 1 for row, lesion in enumerate(rows) if lesion.id in chosen), default=0)
        return rows[first:] + rows[:first]

    @property
    def _mapIsWanted(self) -> bool:
        return self.ui.lesionMapBox.enabled and self.ui.lesionMapBox.checked

    def _showMap(self) -> None:
        if (result := self.session.result) is None:
            return
        ui = self.ui
        hu = ui.thresholdSlider.value if self._afterDrag.pending else result.case.threshold_hu
        ui.thresholdLabel.text = _("±{hu} HU").format(hu=round(hu))
        ui.colourBar.visible = self._mapIsWanted
        if self._mapIsWanted:
            self._map.show(result.case, hu, result.parent, result.ensureVolume())
            showColourBar(ui.colourBar, self._map.stops, self._map.colours, _("{value:+.0f} HU"))
        else:
            self._map.clear()

    def _previewThreshold(self) -> None:
        """The map follows the slider at once, and the case takes the value when it rests."""
        self._afterDrag.request()
        self._showMap()

    def _applyThreshold(self) -> None:
        self.result.edit(lambda case: case.with_threshold(self.ui.thresholdSlider.value))
