"""Start from a segmentation: which of its segments are the organ, and which are lesions."""

from collections.abc import Callable
from dataclasses import replace

import qt
import slicer
from slicer.i18n import tr as _

from lrsd.errors import InputError
from lrsd.io.given_mask import placed_labels
from lrsd.io.label_names import is_lesion, is_other_anatomy, is_part
from lrsd.organs import ORGANS, Organ, members
from lrsd.settings import DEFAULT
from lrsd.worker import messages
from LRSDSegmentationLib.panel.section import Section, Ui, addSections, waitCursor
from LRSDSegmentationLib.scene.givenMask import labelsOf
from LRSDSegmentationLib.scene.nodes import inScene
from LRSDSegmentationLib.scene.scans import scanOf
from LRSDSegmentationLib.session import Session

_NOT_SAID, _ORGAN, _LESION, _LEFT_OUT = range(4)
_FIRST_VALUE = 1000
"""The segments' places in a list must not pass for a label map's 1 and 2."""


class FromMaskSection(Section):
    def __init__(self, ui: Ui, session: Session, choices: Callable[[], messages.Choices]) -> None:
        addSections(ui, "FromMask.ui")
        super().__init__(ui, session, ui.maskMessage)
        self._choices = choices
        self._listed: tuple[object, ...] = ()
        self._roles: dict[str, qt.QComboBox] = {}
        self._source: slicer.vtkMRMLSegmentationNode | None = None
        """Of the run under way."""
        ui.maskSelector.setMRMLScene(slicer.mrmlScene)
        ui.maskTable.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        ui.maskSelector.connect("nodeActivated(vtkMRMLNode*)", lambda: self.attempt(self._list))
        ui.maskSection.connect("contentsCollapsed(bool)", lambda: session.notify())
        ui.organChoice.connect("activated(int)", lambda: session.notify())
        self.onClick(ui.maskButton, self._start)

    def refresh(self) -> None:
        """This comes before the Segment section's, which shows what is said of a run."""
        ui, session = self.ui, self.session
        self._list()
        ui.maskButton.enabled = bool(self._roles) and session.volume is not None and not session.worker.busy
        if self._source is None or session.worker.busy:
            return
        source, self._source = self._source, None
        if session.failed:
            session.notice = _withControlNames(session.notice)
        elif inScene(source) and not session.notice and source is not session.selected:
            source.SetDisplayVisibility(False)

    def _list(self) -> None:
        """A row for each segment. What the user has chosen stands until the segments or the organ change."""
        table, node, organ = self.ui.maskTable, self.ui.maskSelector.currentNode(), self._choices().organ
        segments = None if node is None else node.GetSegmentation()
        ids = () if segments is None else segments.GetSegmentIDs()
        names = {each: segments.GetSegment(each).GetName() for each in ids} if segments else {}
        if (listed := (node and node.GetID(), organ, names)) == self._listed:
            return
        self._listed, self._roles = listed, {}
        organs = [ORGANS.get(name) or replace(ORGANS["liver"], name=name) for name in members(organ)]
        table.rowCount = 0
        table.rowCount, table.visible = len(names), bool(names)
        for row, (segmentId, name) in enumerate(names.items()):
            box = self._roles[segmentId] = qt.QComboBox()
            box.addItems([_("Not said"), _("Organ"), _("Lesion"), _("Leave out")])
            box.currentIndex = _usualRole(name, organs)
            table.setItem(row, 0, qt.QTableWidgetItem(name))
            table.setCellWidget(row, 1, box)

    def _start(self) -> None:
        self._list()
        node, volume = self.ui.maskSelector.currentNode(), self.session.volume
        roles = {segmentId: box.currentIndex for segmentId, box in self._roles.items()}
        values = {each: _FIRST_VALUE + n for n, (each, role) in enumerate(roles.items()) if role != _LEFT_OUT}
        if _ORGAN not in roles.values() and len(values) != 1:
            raise InputError(_("Choose “Organ” for the segment or the segments that make up the organ."))
        with waitCursor():
            grid = scanOf(volume).volume.grid
            given = placed_labels(labelsOf(node, values, volume), grid)
        present = {label.value for label in given.labels}
        organ, lesion = (
            tuple(str(value) for each, value in values.items() if roles[each] == role and value in present)
            for role in (_ORGAN, _LESION)
        )
        choices = replace(self._choices(), settings=DEFAULT, mask=replace(given, organ=organ, lesion=lesion))
        self.session.start(volume, choices, "end")
        self._source = node


def _usualRole(name: str, organs: list[Organ]) -> int:
    if any(is_part(name, organ) for organ in organs):
        return _ORGAN
    if any(is_lesion(name, organ) for organ in organs):
        return _LESION
    return _LEFT_OUT if all(is_other_anatomy(name, organ) for organ in organs) else _NOT_SAID


def _withControlNames(refusal: str) -> str:
    """The engine's refusals name the command line's options."""
    refusal = refusal.split(" If the mask is right, give a point")[0]
    for option, role in (
        ("--lesion-segment", _("Lesion")),
        ("--ignore-segment", _("Leave out")),
        ("--segment", _("Organ")),
    ):
        refusal = refusal.replace(option, f"“{role}”")
    return refusal
