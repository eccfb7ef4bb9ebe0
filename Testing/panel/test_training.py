"""Training from the panel, in the background."""

import shutil
from functools import partial

import pytest

from lrsd.worker import messages
from slicer_host.processes import ended
from slicer_host.pythonqt import unwrap
from support import scans
from support.commands import ORGAN
from support.waiting import wait_until


@pytest.fixture
def trainer(clinician, monkeypatch):
    """At the training controls, which here make a quick and rough model."""
    monkeypatch.setattr(messages, "Train", partial(messages.Train, effort=0.05))
    clinician.ui.advancedSection.collapsed = clinician.ui.trainingSection.collapsed = False
    clinician.ui.trainOrganChoice.setEditText(ORGAN)
    clinician.type("trainLabelEdit", "1, 2")
    clinician.host.wait(lambda: unwrap(clinician.ui.trainButton).height() > 0)  # until the open section is laid out
    return clinician


def until_over(trainer):
    trainer.host.wait(lambda: trainer.ui.trainButton.text != "Cancel training", 600)


def test_a_declined_install_asks_for_no_folder(trainer):
    trainer.user.missing_packages, trainer.user.confirms = {"scikit-learn"}, False
    trainer.press("trainButton")
    assert "scikit-learn" in trainer.ui.trainingMessage.text and len(trainer.user.questions) == 1


def test_a_folder_without_labelled_scans_is_refused(trainer, tmp_path):
    trainer.press("trainButton", tmp_path, tmp_path / "own.lrsd")
    until_over(trainer)
    assert "labelled" in trainer.ui.trainingMessage.text and not list(tmp_path.iterdir())


def test_an_unknown_label_in_the_organ_is_refused_and_the_panel_has_a_way_on(trainer, own_dataset, tmp_path):
    dataset = shutil.copytree(own_dataset, tmp_path / "data")
    (dataset / "dataset.json").write_text('{"labels": {"blob": 1, "HCC": 2}}')
    shutil.copy(dataset / "imagesTr" / "case0.nii.gz", dataset / "imagesTr" / "case1.nii.gz")  # so no training starts
    trainer.type("trainLabelEdit", "blob")
    for lesions, expected in ("", '"HCC". Name each with “Lesion labels”'), ("hcc", "1 case(s)"):
        trainer.type("trainLesionsEdit", lesions)
        trainer.press("trainButton", dataset, tmp_path / "own.lrsd")
        until_over(trainer)
        assert expected in trainer.ui.trainingMessage.text
    assert "HCC" not in trainer.ui.trainingMessage.text


def test_cancelling_ends_every_process_and_training_again_gives_a_model_that_segments(trainer, own_dataset, tmp_path):
    model, ui = tmp_path / "own.lrsd", trainer.ui
    trainer.press("trainButton", own_dataset, model)
    trainer.host.wait(lambda: trainer.workers() and trainer.workers()[-1].children())
    processes = [trainer.workers()[-1], *trainer.workers()[-1].children(recursive=True)]
    trainer.press("trainButton")
    wait_until(lambda: all(map(ended, processes)))
    assert "cancelled" in ui.trainingMessage.text and not model.exists()

    trainer.press("trainButton", own_dataset, model)
    trainer.load(scans.phantom(seed=9))
    assert ui.segmentButton.enabled and ui.trainingBar.visible
    until_over(trainer)
    assert "is saved" in ui.trainingMessage.text and list(tmp_path.iterdir()) == [model]

    trainer.press("chooseModelButton", model)
    assert "Jaccard" in ui.cardText.plainText
    trainer.press("segmentButton")
    found, truth = trainer.segment_array(ORGAN), scans.phantom_labels(seed=9).array > 0
    assert (found & truth).sum() / (found | truth).sum() > 0.7


def test_training_asks_for_the_pydicom_that_it_reads_series_with(clinician):
    clinician.user.missing_packages, clinician.user.confirms = {"pydicom"}, False
    clinician.ui.advancedSection.collapsed = False
    clinician.wait()
    clinician.press("trainButton")
    assert "pydicom" in clinician.ui.trainingMessage.text
