"""A batch from the panel, the list of its cases, and approving them with one key."""

import csv
import os
import shutil

import pytest
from PyQt5 import QtCore, QtTest

from lrsd.export.batch_folder.sheet import summarise
from lrsd.export.folder import read_result, update_result, write_result
from lrsd.io.reading import write_volume
from slicer_host.pythonqt import unwrap
from support import phantoms


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, case = tmp_path_factory.mktemp("cohort"), phantoms.case(grid=phantoms.COARSE, spacing=4.0)
    write_result(phantoms.case("leak", phantoms.COARSE, "C <b>", 4.0), folder / "c")
    write_result(case.with_label("A"), folder / "a")
    write_result(case.with_label("B").with_status("approved"), folder / "b")
    summarise(folder)
    return folder


@pytest.fixture
def section(clinician):
    section = clinician.widget.panel.cohorts
    clinician.ui.cohortSection.collapsed = False
    clinician.host.qt.processEvents()
    yield section
    section.close()
    clinician.ui.cohortSection.collapsed = True


@pytest.fixture
def cohort(clinician, section, saved, tmp_path):
    folder = shutil.copytree(saved, tmp_path / "cohort")
    clinician.press("openCohortButton", folder)
    return folder


def column(clinician, number):
    table = clinician.ui.caseTable
    return [table.item(row, number).text() for row in range(table.rowCount)]


def click_row(clinician, row):
    table = unwrap(clinician.ui.caseTable)
    QtTest.QTest.mouseClick(
        table.viewport(), QtCore.Qt.LeftButton, pos=table.visualItemRect(table.item(row, 0)).center()
    )
    clinician.wait()


def test_the_list_sorts_both_ways_and_the_walk_follows_it(clinician, cohort):
    assert (column(clinician, 0), column(clinician, 2)) == (["C <b>", "A", "B"], ["", "", "approved"])
    assert column(clinician, 4)[0].endswith("?")
    header = unwrap(clinician.ui.caseTable).horizontalHeader()
    header.sectionClicked.emit(0)
    assert (column(clinician, 0), clinician.ui.cohortLabel.text) == (["A", "B", "C <b>"], "Case 3 of 3")
    header.sectionClicked.emit(0)
    clinician.press("nextCaseButton")
    assert (column(clinician, 0), clinician.case.label) == (["C <b>", "B", "A"], "B")
    click_row(clinician, 2)
    assert clinician.case.label == "A"


def test_one_key_approves_and_shows_the_next_case_which_was_loaded_already(clinician, section, cohort, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("LRSDSegmentationLib.cohort.read_result", lambda _: pytest.fail("it was not loaded ahead"))
        clinician.key("k", wait=False)
    assert clinician.case.label == "A"
    assert "burden not assessed" in clinician.ui.cohortMessage.text
    clinician.key("k")
    assert "No other case" in clinician.ui.cohortMessage.text
    assert sum("neither accepted nor rejected" in question for question in clinician.user.questions) == 1
    assert [read_result(cohort / name).status for name in "abc"] == column(clinician, 2) == ["approved"] * 3
    with (cohort / "lesions.csv").open(encoding="utf-8-sig") as file:
        assert [row["status"] for row in csv.DictReader(file)] == ["approved"] * 6


def test_changes_made_elsewhere_are_neither_hidden_by_loading_ahead_nor_saved_over(clinician, section, cohort):
    for name in "ac":
        update_result(cohort / name, lambda case: case.with_threshold(33))
    clinician.press("approveNextButton")
    assert (clinician.case.label, clinician.case.threshold_hu) == ("A", 33)
    clinician.host.wait(lambda: not section.cohort.writer.busy)
    assert "changed elsewhere" in clinician.ui.cohortMessage.text
    assert (column(clinician, 2)[0], read_result(cohort / "c").status) == ("not saved", "unreviewed")
    clinician.press("nextCaseButton")
    clinician.press("nextCaseButton")
    assert (clinician.case.label, clinician.case.status) == ("C <b>", "approved")
    assert "changed elsewhere" in clinician.ui.cohortMessage.text


def test_a_batch_runs_in_the_background_and_lists_results_and_refusals(clinician, section, patient, tmp_path):
    (tmp_path / "scans").mkdir()
    write_volume(patient.scan, tmp_path / "scans" / "first.nrrd")
    (tmp_path / "scans" / "broken.nii").write_text("no scan")
    clinician.press("batchButton", tmp_path / "scans", tmp_path / "results")
    launcher = section.worker.pid
    clinician.press("batchButton")
    with pytest.raises(ProcessLookupError):
        os.kill(launcher, 0)
    clinician.press("batchButton", tmp_path / "scans", tmp_path / "results")
    clinician.host.wait(lambda: not section.worker.busy, 600)
    assert "2 scans: 1 good, 1 refused" in clinician.ui.cohortMessage.text
    assert (column(clinician, 0), column(clinician, 1)) == (["first", "broken"], ["good", "refused"])
    click_row(clinician, 1)
    assert "cannot be read" in clinician.ui.cohortMessage.text
    click_row(clinician, 0)
    assert clinician.case.label == "first"
