"""Liver segments and remnant: the planes, a resection, and their figures."""

from collections.abc import Callable
from functools import partial

import numpy as np
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.couinaud.anatomy import BORDERS, RESECTIONS, SEGMENTS
from lrsd.case.edits import Edit
from lrsd.case.liver_segments import LiverSegments, is_liver
from lrsd.export.couinaud_tables import couinaud_notes, lesion_table, resection_title, volume_table
from lrsd.geometry.planes import Plane
from lrsd.tools import couinaud, resection
from LRSDSegmentationLib.panel.section import Section, Ui, addSections, showText, waitCursor
from LRSDSegmentationLib.panel.tables import fillTable
from LRSDSegmentationLib.scene import views
from LRSDSegmentationLib.scene.geometry import toWorld
from LRSDSegmentationLib.session import Session
from LRSDSegmentationLib.tools.planeHandle import PlaneHandle

_FREE_PLANE = len(BORDERS) + 1
"""Its place in the list of planes, which begins with "None"."""
_STANDARD = ((), *RESECTIONS.values())
_FIRST_MARGIN_MM = 10.0


class CouinaudSection(Section):
    def __init__(self, ui: Ui, session: Session) -> None:
        self._widget = addSections(ui, "Couinaud.ui")
        super().__init__(ui, session, ui.couinaudMessage)
        self._handle = PlaneHandle(lambda plane: self.attempt(lambda: self._move(plane)))
        self._boxes = {number: getattr(ui, f"couinaudBox{number}") for number in SEGMENTS}
        self._listed: LiverSegments | None = None
        ui.couinaudPlaneChoice.addItems([_("None"), *(_(border.title) for border in BORDERS), _("Free plane")])
        ui.couinaudResectionChoice.addItems([_("No segment"), *map(resection_title, RESECTIONS), _("As ticked")])
        ui.couinaudSection.connect("contentsCollapsed(bool)", lambda: session.notify())
        ui.couinaudPlaneChoice.connect("activated(int)", lambda: self.attempt(self._goToPlane))
        ui.couinaudResectionChoice.connect("activated(int)", lambda: self.attempt(self._chooseResection))
        self.onClick(ui.couinaudEstimateButton, lambda: self._apply(couinaud.estimate_planes))
        self.onClick(ui.couinaudConfirmButton, lambda: self._apply(couinaud.confirm_planes))
        self.onClick(ui.couinaudRemoveButton, lambda: self._apply(couinaud.remove_segments))
        self.onClick(ui.couinaudCutBox, self._toggleCut)
        self.onClick(ui.couinaudFlipButton, self._flipCut)
        for box in self._boxes.values():
            self.onClick(box, self._resectTicked)

    def refresh(self) -> None:
        ui, result = self.ui, self.session.result
        hasLiver = result is not None and any(is_liver(fit.organ) for fit in result.case.fits)
        self._widget.visible = hasLiver or result is None
        ui.couinaudSection.enabled = hasLiver
        segments = None if result is None or ui.couinaudSection.collapsed else result.case.liver_segments
        ui.couinaudDetails.visible = ui.couinaudRemoveButton.enabled = segments is not None
        ui.couinaudConfirmButton.enabled = segments is not None and not segments.confirmed
        ui.couinaudEstimateButton.text = _("Estimate") if segments is None else _("Estimate again")
        if segments is None:
            self.leave()
        else:
            self._showPlan(segments)
            self._showFigures(segments)

    def leave(self) -> None:
        self._handle.clear()
        self._listed = None
        self.ui.couinaudPlaneChoice.currentIndex = 0

    def _showPlan(self, segments: LiverSegments) -> None:
        ui, plan = self.ui, segments.plan
        for number, box in self._boxes.items():
            box.checked = number in plan.resected
        ui.couinaudResectionChoice.currentIndex = (*_STANDARD, plan.resected).index(plan.resected)
        ui.couinaudCutBox.checked = ui.couinaudFlipButton.enabled = plan.cut is not None
        if (plane := self._chosenPlane()) is None:
            ui.couinaudPlaneChoice.currentIndex = 0
            self._handle.clear()
        else:
            self._handle.show(plane, ui.couinaudPlaneChoice.currentText, self.result.parent)

    def _showFigures(self, segments: LiverSegments) -> None:
        ui, (state, *notes) = self.ui, couinaud_notes(self.result.case)
        mood = "good" if segments.confirmed else "warning"
        showText(ui.couinaudState, state, mood)
        showText(ui.couinaudNotes, "\n".join(notes))
        text = ""
        if (remnant := segments.remnant) is not None:
            text = _("{remnant}: {ml:.0f} ml, {percent:.1f} % of the tumour-free liver.").format(
                remnant=_("Remnant") if segments.confirmed else _("Remnant (estimate)"),
                ml=remnant.volume_ml,
                percent=remnant.percent,
            )
        # Never green, which would read as a remnant that is large enough.
        showText(ui.couinaudRemnant, text, "" if segments.confirmed else mood)
        if segments is not self._listed:
            self._listed = segments
            fillTable(ui.couinaudVolumeTable, volume_table(segments), 0)
            fillTable(ui.couinaudLesionTable, lesion_table(segments), 1)

    def _apply(self, tool: Callable[[Case], Edit]) -> None:
        with waitCursor():
            self.result.edit(lambda case: case.with_edit(tool(case)))

    def _chosenPlane(self) -> Plane | None:
        plan = self.result.case.corrections.liver_plan
        return (None, *plan.planes, plan.cut)[self.ui.couinaudPlaneChoice.currentIndex]

    def _goToPlane(self) -> None:
        if self.ui.couinaudPlaneChoice.currentIndex == _FREE_PLANE and self._chosenPlane() is None:
            self._placeCut(self._firstCut())
        if (plane := self._chosenPlane()) is not None:
            views.jumpTo(toWorld(plane.point, self.result.parent))

    def _move(self, plane: Plane) -> None:
        index = self.ui.couinaudPlaneChoice.currentIndex
        if index == _FREE_PLANE:
            self._placeCut(plane)
        else:
            self._apply(
                partial(couinaud.move_plane, name=BORDERS[index - 1].name, point=plane.point, normal=plane.normal)
            )

    def _chooseResection(self) -> None:
        if (index := self.ui.couinaudResectionChoice.currentIndex) < len(_STANDARD):
            self._apply(partial(resection.resect, segments=_STANDARD[index]))

    def _resectTicked(self) -> None:
        self._apply(partial(resection.resect, segments=[number for number, box in self._boxes.items() if box.checked]))

    def _toggleCut(self) -> None:
        if self.ui.couinaudCutBox.checked:
            self.ui.couinaudPlaneChoice.currentIndex = _FREE_PLANE
            self._goToPlane()
        else:
            self._apply(resection.remove_cut)

    def _flipCut(self) -> None:
        if (cut := self.result.case.corrections.liver_plan.cut) is not None:
            self._placeCut(cut.flipped())

    def _placeCut(self, plane: Plane) -> None:
        self._apply(partial(resection.place_cut, point=plane.point, normal=plane.normal))

    def _firstCut(self) -> Plane:
        """Upright, and behind the largest accepted lesion as seen from the liver's middle. Without one, sagittal."""
        segments = couinaud.segments_of(self.result.case)
        middle = np.mean(self.result.case.fits[segments.liver.number - 1].landmarks, axis=0)
        accepted = [lesion for lesion in segments.lesions if lesion.decision == "accepted"]
        if not accepted:
            return Plane.of(middle, (-1, 0, 0))
        lesion = max(accepted, key=lambda each: each.volume_ml)
        outwards = (lesion.centre - middle) * (1, 1, 0)
        through = Plane.of(lesion.centre, outwards if outwards.any() else (-1, 0, 0))
        depth = through.distances(lesion.region.grid.points(np.argwhere(lesion.region.array))).min()
        return Plane.of(lesion.centre + (depth - _FIRST_MARGIN_MM) * np.array(through.normal), through.normal)
