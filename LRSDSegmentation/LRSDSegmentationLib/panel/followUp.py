"""Follow-up: the selected result beside that of an earlier scan, their lesions' pairs, and the response."""

from base64 import b64encode
from dataclasses import replace
from functools import partial

import qt
import slicer
from slicer.i18n import tr as _

from lrsd.case.follow_up.comparison import Comparison, LesionChange, Pair
from lrsd.case.follow_up.course import FollowUp
from lrsd.errors import LrsdError, OtherPatientError
from lrsd.export.folder import read_result
from lrsd.export.follow_up import folder as files
from lrsd.export.follow_up import tables
from lrsd.export.follow_up.pictures import places_of, sums_plot
from LRSDSegmentationLib import packages
from LRSDSegmentationLib.panel.section import Section, Ui, addSections, choosePath, showText, waitCursor
from LRSDSegmentationLib.panel.tables import fillTable, markRows
from LRSDSegmentationLib.scene import state
from LRSDSegmentationLib.scene.dates import Dates
from LRSDSegmentationLib.scene.result import Result
from LRSDSegmentationLib.scene.sideBySide import SideBySide
from LRSDSegmentationLib.session import Session
from LRSDSegmentationLib.tools.calipers import CaliperLines

_PLOT_PIXELS = 360


class FollowUpSection(Section):
    def __init__(self, ui: Ui, session: Session) -> None:
        addSections(ui, "FollowUp.ui")
        super().__init__(ui, session, ui.followUpMessage)
        self.followUp: FollowUp | None = None
        self._dates, self._views, self._calipers = Dates(session.resultIn), SideBySide(), CaliperLines()
        self._offered: list[slicer.vtkMRMLSegmentationNode | None] = []
        self._row: int | None = None
        ui.followUpSection.connect("contentsCollapsed(bool)", lambda: session.notify())
        ui.earlierChoice.connect("activated(int)", lambda index: self.attempt(partial(self._chooseEarlier, index)))
        ui.referenceChoice.connect("activated(int)", lambda index: self.attempt(partial(self._chooseReference, index)))
        ui.changeTable.connect("cellClicked(int,int)", lambda row: self.attempt(partial(self._goTo, row)))
        self.onClick(ui.openEarlierButton, self._openEarlier)
        self.onClick(ui.sideBySideBox, self._toggleViews)
        self.onClick(ui.plotBox, self._togglePlot)
        self.onClick(ui.setPairButton, partial(self._setPair, joining=False))
        self.onClick(ui.joinPairButton, partial(self._setPair, joining=True))
        self.onClick(ui.resetPairsButton, lambda: self._dates.changePairs(self.result, partial(replace, chosen=())))
        self.onClick(ui.saveComparisonButton, self._save)

    def refresh(self) -> None:
        ui, result = self.ui, self.session.result
        ui.followUpSection.enabled = result is not None
        if result is None or (ui.followUpSection.collapsed and not ui.sideBySideBox.checked):
            self.leave()
            return
        dates = self._dates.upTo(result)
        self._offer(dates)
        try:
            followUp = self._dates.followUp(result)
        except LrsdError as error:
            followUp = None
            self.say(str(error), "error")
        if followUp is None:
            self.leave()
            return
        if followUp is not self.followUp:
            self._list(followUp)
        if ui.sideBySideBox.checked:
            self._views.show(self._step, dates[-2], result)
            self._calipers.show(self._change.earlier if self._change else (), self._views.aside)
        else:
            self._leaveViews()

    def leave(self) -> None:
        self.ui.followUpDetails.visible = self.ui.sideBySideBox.checked = False
        self.followUp = self._row = None
        self._dates.forget()
        self._leaveViews()

    @property
    def _step(self) -> Comparison:
        assert self.followUp is not None
        return self.followUp.steps[-1]

    @property
    def _change(self) -> LesionChange | None:
        return None if self._row is None else self._step.changes[self._row]

    def _leaveViews(self) -> None:
        self._calipers.clear()
        self._views.clear()

    def _offer(self, dates: list[Result]) -> None:
        others = [node for node in state.resultNodes() if self.session.resultIn(node) not in (None, dates[-1])]
        self._offered = [None, *others]
        current = self._offered.index(dates[-2].node) if len(dates) > 1 else 0
        _fill(self.ui.earlierChoice, [_("None"), *(node.GetName() for node in others)], current)

    def _list(self, followUp: FollowUp) -> None:
        ui, step = self.ui, followUp.steps[-1]
        if self.followUp is None or self.followUp.pairs != followUp.pairs:
            self._row = None
        self.followUp, ui.followUpDetails.visible = followUp, True
        fillTable(ui.changeTable, tables.changes_table(step, narrow=True), 3)
        markRows(ui.changeTable, [] if self._row is None else [self._row])
        fillTable(ui.sumTable, tables.sums_table(followUp, narrow=True), 3)
        for side, box in enumerate((ui.earlierLesionChoice, ui.laterLesionChoice)):
            _fill(box, [_("none"), *map(str, self._numbers(side)[1:])], box.currentIndex)
        ui.resetPairsButton.enabled = bool(step.chosen)
        names = [tables.date_name(followUp, number) for number in range(1, len(followUp.cases))]
        _fill(ui.referenceChoice, names, followUp.reference - 1)
        ui.referenceRow.visible = len(names) > 1
        moods = {"progressive disease": "error", "not assessed": "warning", "stable disease": ""}
        mood = moods.get(followUp.response.category, "good")
        showText(ui.responseLabel, "\n".join(tables.response_lines(followUp)), mood)
        showText(ui.cautionLabel, "\n".join(tables.caution_lines(followUp)), "warning")
        showText(ui.scopeLabel, tables.SCOPE)
        self._showPlot()

    def _showPlot(self) -> None:
        ui, followUp = self.ui, self.followUp
        ui.plotBox.enabled = followUp is not None and followUp.smallest is not None
        ui.plotLabel.visible = ui.plotBox.enabled and ui.plotBox.checked
        if followUp is not None and ui.plotBox.enabled and ui.plotBox.checked:
            png = b64encode(sums_plot(followUp, _PLOT_PIXELS)).decode()
            ui.plotLabel.text = f'<img src="data:image/png;base64,{png}">'

    def _togglePlot(self) -> None:
        wanted, self.ui.plotBox.checked = self.ui.plotBox.checked, False
        if wanted:
            packages.ensure(packages.FILES)
        self.ui.plotBox.checked = wanted
        self._showPlot()

    def _numbers(self, side: int) -> list[int | None]:
        """The choices of a pair's earlier lesion for 0, and of its later one for 1."""
        return [None, *sorted({pair[side] or 0 for pair in self._step.pairs} - {0})]

    def _chooseEarlier(self, index: int) -> None:
        self._link(self.session.resultIn(self._offered[index]), self.result)

    def _link(self, earlier: Result | None, later: Result) -> bool:
        try:
            with waitCursor():
                self._dates.link(earlier, later)
        except OtherPatientError as error:
            if not slicer.util.confirmOkCancelDisplay(_("{cause}\n\nCompare them all the same?").format(cause=error)):
                return False
            self._dates.link(earlier, later, samePatient=True)
        return True

    def _openEarlier(self) -> None:
        packages.ensure(packages.FILES)
        if (folder := choosePath(qt.QFileDialog.getExistingDirectory, _("Open the earlier result"))) is None:
            return
        later, linked = self.result, False
        with waitCursor():
            earlier = self.session.open(read_result(folder), None)
        self.session.select(later.node)
        try:
            linked = self._link(earlier, later)
        finally:
            if not linked:
                self.session.remove(earlier)

    def _chooseReference(self, index: int) -> None:
        self._dates.setReference(self.result, index + 1)

    def _toggleViews(self) -> None:
        self.session.notify()
        if self.ui.sideBySideBox.checked and self._step.changes:
            self._goTo(self._row or 0)

    def _goTo(self, row: int) -> None:
        ui, self._row, change = self.ui, row, self._step.changes[row]
        markRows(ui.changeTable, [row])
        sides = zip((ui.earlierLesionChoice, ui.laterLesionChoice), (change.earlier, change.later), strict=True)
        for side, (box, lesions) in enumerate(sides):
            box.currentIndex = self._numbers(side).index(lesions[0].id if lesions else None)
        self.result.selection.chooseLesions(lesion.id for lesion in change.later)
        ui.sideBySideBox.checked = True
        self.session.notify()
        self._views.goTo(*places_of(self._step, change))

    def _setPair(self, *, joining: bool) -> None:
        boxes = self.ui.earlierLesionChoice, self.ui.laterLesionChoice
        pair = Pair(*(self._numbers(side)[box.currentIndex] for side, box in enumerate(boxes)))
        links = [each for each in self._step.pairs if joining and None not in each]
        kept = [each for each in links if each.earlier == pair.earlier or each.later == pair.later]
        self._dates.changePairs(self.result, lambda step: step.with_pairs([*kept, pair]))

    def _save(self) -> None:
        packages.ensure(packages.FILES)
        self.session.catchUp()
        folder = choosePath(qt.QFileDialog.getExistingDirectory, _("Save the comparison in"))
        if folder is None or self.followUp is None:
            return
        taken = (folder / files.FIGURES).exists()
        question = _("{path} holds a comparison. Replace it, with any pairs that were set in it?").format(path=folder)
        if not taken or slicer.util.confirmOkCancelDisplay(question):
            with waitCursor():
                files.write_comparison(self.followUp, folder, replace=taken)
            self.say(_("Saved to {path}").format(path=folder / files.PAGE))


def _fill(box: qt.QComboBox, texts: list[str], current: int) -> None:
    if [box.itemText(index) for index in range(box.count)] != texts:
        box.clear()
        box.addItems(texts)
    box.currentIndex = current if 0 <= current < len(texts) else 0
