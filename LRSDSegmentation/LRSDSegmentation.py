"""The module as Slicer loads it. The engine is imported on first use, so that Slicer starts no slower."""

from pathlib import Path
from typing import TYPE_CHECKING

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from LRSDSegmentationLib.scene import loading

if TYPE_CHECKING:
    from lrsd.case.case import Case
    from lrsd.settings import Method


class LRSDSegmentation(ScriptedLoadableModule):
    def __init__(self, parent: object) -> None:
        super().__init__(parent)
        self.parent.title = _("LRSD Segmentation")
        self.parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        self.parent.dependencies = ["Colors", "Markups", "SegmentEditor", "Segmentations", "Tables", "Texts"]
        self.parent.contributors = ["The LRSDSegmentation developers"]
        self.parent.helpText = _(
            "Segments diseased livers and lungs in CT, tumours included. Choose a scan and press Segment, inspect "
            "the lesion candidates, correct the border with a few clicks, and approve. "
            "For research only: this is no medical device."
        )
        self.parent.acknowledgementText = _(
            "The methods are those of Shi et al., doi:10.1016/j.media.2017.02.008 and "
            "doi:10.1007/978-3-319-21969-1_36. Each model's card, under Advanced, credits its training data."
        )
        loading.watch(slicer.mrmlScene)


class LRSDSegmentationWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from LRSDSegmentationLib.panel.panel import Panel

        super().setup()
        widget = slicer.util.loadUI(self.resourcePath("UI/LRSDSegmentation.ui"))
        self.layout.addWidget(widget)
        self.ui = slicer.util.childWidgetVariables(widget)
        self.logic = LRSDSegmentationLogic()
        self.panel = Panel(self.ui, self.logic.session)
        # Reload sets up a new panel in the open module, and does not enter it.
        if self.parent.isEntered:
            self.enter()

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.close()


class LRSDSegmentationLogic(ScriptedLoadableModuleLogic):
    """For scripts. Calls block, and a refusal is an `lrsd.errors.LrsdError` that leaves the scene as it was."""

    def __init__(self) -> None:
        from LRSDSegmentationLib.session import sharedSession

        super().__init__()
        self.session = sharedSession()

    def segment(
        self,
        volume: slicer.vtkMRMLScalarVolumeNode,
        organ: str = "liver",
        *,
        method: "Method" = "lrsd",
        model: Path | str | None = None,
    ) -> slicer.vtkMRMLSegmentationNode:
        """Segment "liver", "right-lung", "left-lung" or "lungs" into a new node."""
        from lrsd.settings import Settings
        from lrsd.worker.messages import Choices

        choices = Choices(organ, Settings(method), None if model is None else str(Path(model).resolve()))
        return self.session.segment(volume, choices).node

    def case(self, segmentation: slicer.vtkMRMLSegmentationNode) -> "Case":
        """A result with all its edits, for the engine's Python API."""
        return self.session.resultOf(segmentation).case


class LRSDSegmentationTest(ScriptedLoadableModuleTest):
    """Needs no network: the patient is synthetic."""

    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        self.setUp()
        self.test_theSyntheticLiverIsSegmentedWithItsTumour()

    def test_theSyntheticLiverIsSegmentedWithItsTumour(self) -> None:
        from lrsd.datasets.synthetic import synthetic_patient
        from lrsd.model.files import load_models
        from LRSDSegmentationLib.scene.geometry import fillVolumeNode

        self.delayDisplay("Segmenting a synthetic patient")
        patient = synthetic_patient(load_models("liver"))
        volume = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "Synthetic patient")
        fillVolumeNode(volume, patient.scan)

        segmentation = LRSDSegmentationLogic().segment(volume)

        found = slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, "liver", volume) > 0
        liver = patient.labels.array > 0
        self.assertGreater((found & liver).sum() / (found | liver).sum(), 0.85)
        self.assertGreater(found[patient.tumour.array].mean(), 0.9)
        self.delayDisplay("Test passed")
