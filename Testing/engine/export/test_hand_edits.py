"""A result's files, edited in another program: taken in as they were meant, or refused by name."""

import csv
import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk

import lrsd
from lrsd.case.structures import MASS
from lrsd.errors import ResultError
from lrsd.export import folder as result_folder
from lrsd.export.terminology import terminology_entry
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.itk_files import write_image
from lrsd.io.reading import read_labels, write_volume
from support import phantoms
from support.commands import succeeds
from support.phantoms import COARSE, DARK, UNNOTICED, ball, same_mask, whole

SEGMENTATION, MASK, LESIONS = "segmentation.seg.nrrd", "mask.nii.gz", "lesions.nii.gz"
TUMOUR = ((-8, 5, 0), 14)


@pytest.fixture(scope="module")
def plain():
    return phantoms.case(grid=COARSE, spacing=4.0)


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    monkeypatch.setattr(result_folder, "picture", lambda *_: b"")


@pytest.fixture
def folder(plain, tmp_path):
    lrsd.write_result(plain.with_status("approved"), tmp_path / "case")
    return tmp_path / "case"


def save_segmentation(source, target, change=lambda grid, layers: None, **fields):
    image = sitk.ReadImage(source)
    layers = sitk.GetArrayFromImage(image)
    change(Grid.of(image), layers)
    edited = sitk.GetImageFromArray(layers, isVector=True)
    edited.CopyInformation(image)
    write_image(
        edited, target, {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if "Segment" in key} | fields
    )


def add_tumour(path, number):
    """As Segment Editor does by default: in the organ's layer, and over all other segments."""

    def paint(grid, layers):
        layers[ball(grid, *TUMOUR)] = 9, 0

    fields = {"ID": "Segment_1", "Name": "Tumör <b>", "Layer": "0", "LabelValue": "9", "Color": "1 0 0"}
    fields["Tags"] = f"TerminologyEntry:{terminology_entry(MASS)}|"
    save_segmentation(path, path, paint, **{f"Segment{number}_{key}": value for key, value in fields.items()})


def row(batch):
    with (batch / "summary.csv").open(encoding="utf-8-sig") as file:
        (only,) = csv.DictReader(file)
    return only


def test_a_new_segment_is_kept_and_cuts_neither_organ_nor_lesion_however_often_it_is_saved(plain, tmp_path):
    accepted = plain.with_lesion_decision(1, "accepted")
    lrsd.write_result(accepted.with_status("approved"), tmp_path)
    add_tumour(tmp_path / SEGMENTATION, 3)
    viewers = (tmp_path / SEGMENTATION).read_bytes()
    assert lrsd.read_result(tmp_path).status == "unreviewed"
    for _ in range(2):
        lrsd.approve(tmp_path)
        case = lrsd.read_result(tmp_path)
        assert same_mask(case, plain) and case.measurements() == accepted.measurements()
        _, _, own = case.structures()
        assert (own.name, own.colour, own.terminology) == ("Tumör <b>", (255, 0, 0), MASS)
        assert np.array_equal(case.on_scan_grid(own.region).array, ball(COARSE, *TUMOUR))
        assert "Tumör &lt;b&gt;" in (tmp_path / "report.html").read_text(encoding="utf-8")
        save_segmentation(tmp_path / SEGMENTATION, tmp_path / SEGMENTATION)
        assert lrsd.read_result(tmp_path).status == "approved"
        (tmp_path / SEGMENTATION).write_bytes(viewers)


def test_work_on_the_candidates_segment_is_kept_as_a_segment_and_decides_nothing(plain, folder):
    def paint(grid, layers):
        layers[ball(grid, *UNNOTICED[:2])] = 0, 1

    save_segmentation(folder / SEGMENTATION, folder / SEGMENTATION, paint)
    case = lrsd.read_result(folder)
    assert [each.name for each in case.structures()] == ["Liver", "Lesion candidates (edited)"]
    assert case.measurements() == plain.measurements()


def test_lesions_that_are_redrawn_erased_or_added_in_their_file_are_accepted_or_rejected(plain, folder):
    labels = read_labels(folder / LESIONS).array
    labels[labels == 2] = 0
    labels[ball(COARSE, DARK[0], 15)] = 1
    labels[ball(COARSE, (0, 40, 0), 8)] = 5
    write_volume(Volume(labels, COARSE), folder / LESIONS)
    assert lrsd.read_result(folder).status == "unreviewed"
    case = lrsd.approve(folder)
    decided = [(each.id, each.decision) for each in case.lesions()]
    assert decided == [(1, "accepted"), (2, "rejected"), (5, "accepted")]
    assert np.array_equal(read_labels(folder / LESIONS).array, labels)
    assert np.array_equal(whole(case), whole(plain) | (labels > 0))


def test_one_lesion_painted_over_another_merges_them(folder):
    labels = read_labels(folder / LESIONS)
    write_volume(labels.with_array(np.minimum(labels.array, 1)), folder / LESIONS)
    (lesion,) = lrsd.read_result(folder).lesions()
    assert (lesion.decision, lesion.region.array.sum()) == ("accepted", np.count_nonzero(labels.array))


def test_an_emptied_mask_is_neither_good_nor_approved(plain, folder):
    write_volume(Volume(np.zeros(COARSE.shape, np.uint8), COARSE), folder / MASK)
    case = lrsd.read_result(folder)
    assert (case.verdict.level, case.status) == ("doubtful", "unreviewed")
    with pytest.raises(ResultError, match="mask is empty"):
        lrsd.approve(folder)
    lrsd.approve(folder, "flagged")
    lrsd.undo(folder)
    assert same_mask(lrsd.undo(folder), plain)


@pytest.mark.parametrize(
    ("name", "later"),
    [
        (MASK, lambda case: case.with_points([(0, 50, 0)])),
        (SEGMENTATION, lambda case: case.with_points([(0, 50, 0)]).with_status("approved")),
        (SEGMENTATION, lambda case: case.with_lesion_decision(1, "accepted")),
        (LESIONS, lambda case: case.with_lesion_at(UNNOTICED[0])),
        (LESIONS, lambda case: case.with_lesion_decision(1, "rejected").with_lesion_decision(2, "accepted")),
    ],
)
def test_a_viewers_older_copy_is_refused_by_name(folder, name, later):
    older = (folder / name).read_bytes()
    lrsd.update_result(folder, later)
    (folder / name).write_bytes(older)
    with pytest.raises(ResultError, match=f"{name} was changed.*older copy.*lacks the edit"):
        lrsd.approve(folder)


def test_an_older_copy_with_new_paint_is_refused_and_the_remedy_takes_it_in(plain, folder):
    older = Volume(whole(plain) | ball(COARSE, (0, -42, 0), 9), COARSE)
    lrsd.correct(folder, [(0, 50, 0)])
    write_volume(older, folder / MASK)
    with pytest.raises(ResultError, match="older copy"):
        lrsd.read_result(folder)
    (folder / MASK).unlink()
    lrsd.undo(folder)
    write_volume(older, folder / MASK)
    assert np.array_equal(whole(lrsd.read_result(folder)), older.array)


def test_a_copy_from_before_an_undo_does_not_redo_it(folder):
    lrsd.correct(folder, [(0, 50, 0)])
    older = (folder / MASK).read_bytes()
    lrsd.undo(folder)
    (folder / MASK).write_bytes(older)
    with pytest.raises(ResultError, match="lacks the undo of"):
        lrsd.read_result(folder)


def test_an_older_copy_does_not_bring_its_approval_back(folder):
    older = (folder / SEGMENTATION).read_bytes()
    lrsd.approve(folder, "flagged")
    (folder / SEGMENTATION).write_bytes(older)
    assert lrsd.read_result(folder).status == "flagged"


def test_an_approval_in_the_file_covers_its_own_paint_and_not_that_of_later_saves(plain, tmp_path):
    lrsd.write_result(plain, tmp_path / "case")
    path, viewers = tmp_path / "case" / SEGMENTATION, tmp_path / SEGMENTATION
    tags = sitk.ReadImage(path).GetMetaData("Segment0_Tags").replace("inprogress", "completed")
    shutil.copy(path, viewers)
    for y, expected in ((38, "approved"), (-38, "unreviewed"), (20, "unreviewed")):

        def erase(grid, layers, y=y):
            layers[ball(grid, (0, y, -20), 12), 0] = 0

        save_segmentation(viewers, viewers, erase, Segment0_Tags=tags)
        shutil.copy(viewers, path)
        assert lrsd.update_result(path.parent, lambda case: case).status == expected


def test_a_batchs_lists_follow_hand_edits_and_every_write(plain, folder):
    batch = folder.parent
    succeeds("summarise", batch)
    assert row(batch)["status"] == "approved"
    edited = whole(plain) | ball(COARSE, (0, 45, 0), 14)
    write_volume(Volume(edited, COARSE), folder / MASK)
    succeeds("summarise", batch)
    assert row(batch)["status"] == "unreviewed"
    assert float(row(batch)["volume_ml"]) == pytest.approx(edited.sum() * COARSE.voxel_ml, abs=0.1)
    lrsd.approve(folder)
    assert row(batch)["status"] == "approved"
    lrsd.write_result(plain, folder, replace=True)
    assert row(batch)["status"] == "unreviewed"
    lrsd.approve(folder)
    (folder / MASK).write_text("no image")
    succeeds("summarise", batch)
    assert (row(batch)["status"], row(batch)["verdict"]) == ("unreviewed", "doubtful")


def test_the_users_own_summary_is_left_alone(folder):
    (folder.parent / "summary.csv").write_text("mine")
    assert lrsd.approve(folder, "flagged").status == "flagged"
    assert (folder.parent / "summary.csv").read_text() == "mine"


def test_the_burden_is_not_assessed_until_each_candidate_is_decided(folder):
    def seen():
        said = succeeds("approve", folder)
        pages = [path.read_text(encoding="utf-8") for path in (folder / "report.html", folder.parent / "index.html")]
        (organ,) = json.loads((folder / "report.json").read_text())["organs"]
        assert float(row(folder.parent)["burden_percent"]) == pytest.approx(organ["burden_percent"], abs=0.01)
        return (
            organ["burden_assessed"],
            row(folder.parent)["burden_assessed"],
            {"not assessed" in text for text in (said, *pages)},
        )

    succeeds("summarise", folder.parent)
    lrsd.update_result(folder, lambda case: case.with_lesion_decision(1, "accepted"))
    assert seen() == (False, "False", {True})
    lrsd.update_result(folder, lambda case: case.with_lesion_decision(2, "rejected"))
    assert seen() == (True, "True", {False})


def test_a_brush_that_takes_back_a_point_is_no_older_copy(folder):
    clicked = lrsd.correct(folder, [(0, 50, 0)])
    erased = whole(clicked) & (COARSE.points()[..., 1] < 20)
    write_volume(Volume(erased, COARSE), folder / MASK)
    assert np.array_equal(whole(lrsd.read_result(folder)), erased)


def test_deleting_a_segment_that_was_just_added_is_no_older_copy(folder):
    def erase(grid, layers):
        layers[..., 1] = 0

    lrsd.update_result(
        folder, lambda case: case.with_lesion_decision(1, "rejected").with_lesion_decision(2, "rejected")
    )
    lrsd.update_result(folder, lambda case: case.with_lesion_at(UNNOTICED[0]))
    opened = shutil.copy(folder / SEGMENTATION, folder.parent)
    lrsd.approve(folder)
    save_segmentation(opened, folder / SEGMENTATION, erase)
    assert [each.decision for each in lrsd.read_result(folder).lesions()] == ["rejected"] * 3


def test_an_older_copy_is_refused_though_its_new_paint_covers_half_of_the_later_point(plain, folder):
    older = shutil.copy(folder / SEGMENTATION, folder.parent / SEGMENTATION)
    lrsd.update_result(folder, lambda case: case.with_points([(0, 50, 0)]).with_status("approved"))

    def paint(grid, layers):
        layers[ball(grid, (8, 38, 0), 12), 0] = 1

    save_segmentation(older, older, paint)
    shutil.copy(older, folder)
    with pytest.raises(ResultError, match=r"older copy.*`lrsd undo` 2 times"):
        lrsd.read_result(folder)
    (folder / SEGMENTATION).unlink()
    for _ in range(2):
        lrsd.undo(folder)
    shutil.copy(older, folder)
    case = lrsd.read_result(folder)
    assert not case.points and case.mask().array.sum() > plain.mask().array.sum() and case.status == "unreviewed"
