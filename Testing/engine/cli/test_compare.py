"""`lrsd compare`, and the options of `lrsd lesion` that measure."""

import json
import shutil

import pytest

import lrsd
from lrsd.case.state import save_case
from support.commands import refusal, run, succeeds
from support.dates import LEFT, RIGHT, TOP, dated, stranger


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """A state alone is enough to read, and is quick to write."""
    folder = tmp_path_factory.mktemp("dates")
    cases = {
        "first": dated(1, {1: (LEFT, 15), 2: (RIGHT, 8)}, targets=[1]),
        "second": dated(2, {4: (LEFT, 9), 5: (RIGHT, 8), 6: (TOP, 4)}, undecided=[6]).with_label("<b>=Second"),
        "third": dated(3, {1: (LEFT, 13)}),
        "stranger": stranger(),
    }
    for name, case in cases.items():
        (folder / name).mkdir()
        save_case(case, folder / name / "state.zip")
    return folder


def figures(folder):
    return json.loads((folder / "comparison.json").read_text())


def test_a_comparison_is_written_and_keeps_the_users_pairs_when_it_is_made_again(results, tmp_path):
    command = "compare", results / "first", results / "second", "-o", tmp_path
    said = succeeds(*command)
    assert all(words in said for words in ("partial response", "1 undecided candidate", "organ alone"))
    assert figures(tmp_path)["pairs"] == [{"earlier": 1, "later": 4}, {"earlier": 2, "later": 5}]
    assert figures(tmp_path)["response"]["from_reference_percent"] == pytest.approx(-40, abs=3)
    assert "&lt;b&gt;=Second" in (page := (tmp_path / "comparison.html").read_text()) and "<b>" not in page
    assert "--replace" in refusal(*command)

    succeeds(*command, "--replace", "--pair", "2:none")
    assert "progressive disease" in succeeds(*command, "--replace")
    assert figures(tmp_path)["pairs"][1:] == [{"earlier": 2, "later": None}, {"earlier": None, "later": 5}]
    assert "no accepted lesion 6" in refusal(*command, "--replace", "--pair", "2:6")
    assert run(*command, "--replace", "--pair", "2-6").code == 2
    (tmp_path / "comparison.json").write_text("{")
    assert "damaged" in refusal(*command, "--replace")
    assert "partial response" in succeeds(*command, "--replace", "--forget-pairs")


def test_three_dates_are_plotted_and_their_smallest_sum_is_found(results, tmp_path):
    dates = (f"--date=2026-0{month}-01" for month in (1, 3, 7))
    succeeds(
        "compare", *(results / name for name in ("first", "second", "third")), "-o", tmp_path, *dates, "--pair=2:5@2"
    )
    found = figures(tmp_path)
    assert (found["smallest"], found["response"]["category"]) == (2, "progressive disease")
    assert [len(step["chosen"]) for step in found["steps"]] == [1, 0]
    assert (tmp_path / "comparison.png").read_bytes().startswith(b"\x89PNG")


def test_two_patients_leave_no_folder_unless_the_user_insists(results, tmp_path):
    command = "compare", results / "third", results / "stranger", "-o", tmp_path / "out"
    assert "--same-patient" in refusal(*command) and not (tmp_path / "out").exists()
    assert "Check that both results are one patient's" in succeeds(*command, "--same-patient")


def test_targets_and_calipers_are_set_with_lrsd_lesion(results, tmp_path):
    folder = shutil.copytree(results / "first", tmp_path / "result")
    said = succeeds("lesion", folder, "--target", 2, "--no-target", 1, "--calipers", 2, "--long-axis=21,-4,0:35,-4,0")
    assert "Sum of the targets: 14.0 mm" in said and "parenchyma 111 HU" in said
    report = json.loads((folder / "report.json").read_text())
    assert [each["target"] for each in report["lesions"]] == [False, True] and report["target_sum_mm"] == 14
    assert report["lesions"][1]["calipers_lps"]["long"] == {"start": [21, -4, 0], "end": [35, -4, 0], "moved": True}
    assert run("lesion", folder, "--calipers", 2).code == 2
    succeeds("lesion", folder, "--reset-calipers", 2)
    assert lrsd.read_result(folder).lesion(2).diameter_mm == pytest.approx(16, abs=1)
