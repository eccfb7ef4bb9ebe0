"""The sections together, and when they draw."""

import slicer

from lrsd.errors import LrsdError
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.panel.advanced import AdvancedSection
from LRSDSegmentationLib.panel.cohorts import CohortSection
from LRSDSegmentationLib.panel.correct import CorrectSection
from LRSDSegmentationLib.panel.couinaud import CouinaudSection
from LRSDSegmentationLib.panel.followUp import FollowUpSection
from LRSDSegmentationLib.panel.fromMask import FromMaskSection
from LRSDSegmentationLib.panel.inspection import InspectSection
from LRSDSegmentationLib.panel.keys import Keys
from LRSDSegmentationLib.panel.measure import MeasureSection
from LRSDSegmentationLib.panel.review import ReviewSection
from LRSDSegmentationLib.panel.section import Section, Ui
from LRSDSegmentationLib.panel.segment import SegmentSection
from LRSDSegmentationLib.panel.steps import StepsSection
from LRSDSegmentationLib.panel.training import TrainingSection
from LRSDSegmentationLib.scene.result import Result
from LRSDSegmentationLib.session import Session


class Panel(slicer.util.VTKObservationMixin):
    def __init__(self, ui: Ui, session: Session) -> None:
        super().__init__()
        self.session, self.keys = session, Keys(ui.segmentSection)
        self.advanced = advanced = AdvancedSection(ui, session)
        self.segment, self.training = SegmentSection(ui, session, advanced.choices), TrainingSection(ui, session)
        self._review = ReviewSection(ui, session)
        self._ofResult: tuple[Section, ...] = (
            InspectSection(ui, session, self.keys),
            CorrectSection(ui, session, self.keys),
            MeasureSection(ui, session),
            FollowUpSection(ui, session),
            CouinaudSection(ui, session),
            self._review,
        )
        self.cohorts = CohortSection(ui, session, self.keys, self._review, advanced.choices)
        starting = FromMaskSection(ui, session, advanced.choices), self.segment, StepsSection(ui, session)
        self._sections = (*starting, *self._ofResult, self.cohorts, advanced, self.training)
        self._shown: Result | None = None
        self._afterModeChange = Later(self._refresh)
        session.listeners.append(self._refresh)

    def enter(self) -> None:
        self.session.inView = True
        logic = slicer.app.applicationLogic()
        interaction, selection = logic.GetInteractionNode(), logic.GetSelectionNode()
        self.addObserver(interaction, interaction.InteractionModeChangedEvent, self._afterModeChange.request)
        self.addObserver(selection, selection.ActivePlaceNodeIDChangedEvent, self._afterModeChange.request)
        try:
            self.session.worker.start()
        except (LrsdError, OSError) as error:
            self.segment.say(str(error), "error")
        self.session.catchUp()

    def exit(self) -> None:
        """Other modules get the views as they were, with the segmentation alone."""
        self.session.inView = False
        self.keys.setEnabled(False)
        self.cohorts.saveAll()
        self.removeObservers()
        for section in self._sections:
            section.leave()

    def close(self) -> None:
        self.exit()
        self.cohorts.close()
        self.training.worker.stop()
        self.session.close()

    def _refresh(self) -> None:
        if not self.session.inView:
            return
        with slicer.util.RenderBlocker():
            if self.session.result is not self._shown:
                self._shown = self.session.result
                for section in self._ofResult:
                    section.leave()
                    section.say("")
            for section in self._sections:
                section.refresh()
        self.keys.setEnabled(self.session.result is not None)
