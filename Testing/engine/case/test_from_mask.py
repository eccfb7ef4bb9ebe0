"""Starting from a given mask. Labels are sorted on phantoms; the bundled liver model runs the whole way once."""

import json
from dataclasses import replace
from types import SimpleNamespace

import nibabel
import numpy as np
import pytest

import lrsd
from lrsd.case.couinaud.plan import LiverPlan
from lrsd.case.edits import Edit
from lrsd.case.from_mask import case_from_mask
from lrsd.case.mask_roles import given_mask
from lrsd.errors import InputError
from lrsd.export.segmentation_file import write_segmentation
from lrsd.geometry import mesh
from lrsd.geometry.regions import reframe
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.label_names import label_list
from lrsd.io.reading import read_labels, write_volume
from lrsd.organs import LEFT_LUNG, LIVER, RIGHT_LUNG
from lrsd.runtime.progress import silent
from lrsd.tools.resection import resect
from support import phantoms
from support.commands import refusal, succeeds
from support.liver_plans import PLANES
from support.scans import ras_affine, reordered, without_geometry

GRID = replace(phantoms.GRID, shape=(28, 55, 88), spacing=(3.0, 3.0, 5.0))
POINTS = GRID.points()
ORGAN = phantoms.truth(GRID).array
TUMOUR, SPLEEN = phantoms.ball(GRID, (-20, 5, 0), 12), phantoms.ball(GRID, (110, 0, 0), 30)
SIDES = {RIGHT_LUNG: (-30, 0, 0), LEFT_LUNG: (60, 0, 0)}
RIGHT, LEFT = (phantoms.depth(POINTS, centre) > 0 for centre in SIDES.values())
LEFT &= ~RIGHT
UPPER = POINTS[..., 2] > 0


def labels(regions):
    array = np.zeros(GRID.shape, np.uint8)
    for value, region in regions.items():
        array[region] = value
    return Volume(array, GRID)


@pytest.fixture(scope="module")
def start():
    """Gives the case from a mask, for organs that were located where the phantom has them."""

    def located(organ):
        centre = SIDES.get(organ, (0, 0, 0))
        fit = phantoms.fit(None, organ, centre, spacing=4.0)
        prior = Volume((phantoms.depth(POINTS, centre) > 0).astype(np.float32), GRID)
        fitted = SimpleNamespace(completed=lambda _progress: fit)
        return SimpleNamespace(model=SimpleNamespace(organ=organ), prior=prior, using=lambda _parts: fitted)

    searches = {organ: located(organ) for organ in (LIVER, *SIDES)}

    def started(source, organs=(LIVER,), segment=(), lesion=(), ignored=()):
        given = given_mask(source, GRID, organs, *map(label_list, (segment, lesion, ignored)))
        return case_from_mask(phantoms.scan(GRID), [searches[each] for each in organs], given, "Case", silent)

    return started


def accepted(case):
    return [case.on_scan_grid(each.region).array for each in case.lesions() if each.decision == "accepted"]


def with_names(path, volume, names):
    """As TotalSegmentator writes its one file."""
    image = nibabel.Nifti1Image(volume.array.T, ras_affine(volume.grid))
    table = "".join(f'<Label Key="{key}" Red="1" Alpha="1"><![CDATA[{name}]]></Label>\n' for key, name in names.items())
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, f"<LabelTable>{table}</LabelTable>".encode()))
    nibabel.save(image, path)
    return path


def test_the_mask_is_kept_with_its_holes_and_islands_and_each_26_connected_piece_is_a_lesion(start):
    corners = np.zeros(GRID.shape, bool)
    corners[14, 30, 36] = corners[15, 31, 37] = True
    hole, island = phantoms.ball(GRID, (20, -10, 0), 8), phantoms.ball(GRID, (-75, -60, 0), 6)
    mask = labels({1: (ORGAN & ~hole) | island, 2: TUMOUR | corners})
    case = start(reordered(mask, (2, 0, 1), (0,)).to_sitk())
    np.testing.assert_array_equal(phantoms.whole(case), mask.array > 0)
    np.testing.assert_array_equal(accepted(case), [TUMOUR, corners])
    assert case.notes == ("The outline is that of a given mask.",)
    assert case.verdict.level == "good"
    np.testing.assert_array_equal(phantoms.whole(case.undo()), mask.array > 0)


def test_in_a_file_of_many_organs_names_decide_and_values_can_be_chosen(start, tmp_path):
    elsewhere = phantoms.ball(GRID, (110, 0, 0), 8)
    mask = labels({1: SPLEEN, 5: ORGAN, 9: TUMOUR | elsewhere})
    named = with_names(tmp_path / "all.nii.gz", mask, {1: "spleen", 5: "liver", 9: "tumor"})
    for case in (start(named), start(mask, segment=5, lesion=9), start(named, segment="Liver")):
        np.testing.assert_array_equal(phantoms.whole(case), ORGAN)
        np.testing.assert_array_equal(accepted(case), [TUMOUR])
        assert "1 piece(s)" in case.notes[-1]
    with pytest.raises(InputError, match=r"located on 5, 9.*--segment"):
        start(mask)
    with pytest.raises(InputError, match="disagrees with the liver"):
        start(named, segment="spleen")
    with pytest.raises(InputError, match=r'no label "7". It holds: 1, 5, 9'):
        start(mask, segment="5,7")


def test_an_unexplained_label_in_the_organ_is_never_dropped_in_silence(start, tmp_path):
    named = with_names(tmp_path / "own.nii", labels({1: ORGAN, 2: TUMOUR}), {1: "Liver", 2: "HCC 1"})
    with pytest.raises(InputError, match='unexplained labels in the organ: "HCC 1"'):
        start(named)
    np.testing.assert_array_equal(accepted(start(named, lesion="HCC")), [TUMOUR])
    np.testing.assert_array_equal(phantoms.whole(start(named, ignored="HCC")), ORGAN & ~TUMOUR)


def test_a_neighbour_under_the_lesions_value_is_not_taken_for_a_lesion_in_silence(start):
    with pytest.raises(InputError, match="may be another organ"):
        start(labels({1: ORGAN, 2: SPLEEN}))
    neighbour = phantoms.ball(GRID, (72, 0, 0), 24) & ~ORGAN
    mask = labels({1: ORGAN, 2: neighbour})
    assert "lesion 1 hardly touches the organ" in " ".join(start(mask).verdict.reasons)
    np.testing.assert_array_equal(phantoms.whole(start(mask, ignored=2)), ORGAN)
    np.testing.assert_array_equal(accepted(start(mask, lesion=2)), [neighbour])


def test_lobes_are_joined_by_name_by_value_and_from_a_folder(start, tmp_path):
    lobes = {10: LEFT & UPPER, 11: LEFT & ~UPPER, 12: RIGHT & UPPER, 14: RIGHT & ~UPPER}
    names = {10: "lung_upper_lobe_left", 11: "lung_lower_lobe_left", 12: "lung_upper_lobe_right", 14: "Lung_R lower"}
    (tmp_path / "folder").mkdir()
    for value, name in names.items():
        write_volume(labels({1: lobes[value]}), tmp_path / "folder" / f"{name}.nii.gz")
    (tmp_path / "folder" / "subclavian_artery_left.nii.gz").write_text("never read")
    named, both = with_names(tmp_path / "all.nii.gz", labels(lobes), names), tuple(SIDES)
    for case in (start(named, both), start(tmp_path / "folder", both), start(labels(lobes), both, "10,11,12,14")):
        np.testing.assert_array_equal(phantoms.whole(case), RIGHT + 2 * LEFT)
    np.testing.assert_array_equal(phantoms.whole(start(named, [LEFT_LUNG])), LEFT)


def test_the_lungs_go_by_their_values_and_one_label_for_both_is_split(start):
    both = tuple(SIDES)
    np.testing.assert_array_equal(phantoms.whole(start(labels({1: RIGHT, 2: LEFT}), both)), RIGHT + 2 * LEFT)
    np.testing.assert_array_equal(phantoms.whole(start(labels({1: RIGHT, 2: LEFT}), [LEFT_LUNG])), LEFT)
    split = phantoms.whole(start(labels({255: RIGHT | LEFT}), both))
    np.testing.assert_array_equal(split > 0, RIGHT | LEFT)
    assert np.mean((split == RIGHT + 2 * LEFT)[split > 0]) > 0.98
    with pytest.raises(InputError, match="disagrees with the right lung"):
        start(labels({2: RIGHT, 1: LEFT}), both)
    with pytest.raises(InputError, match="disagrees with the right lung"):
        start(labels({1: RIGHT | LEFT}), [RIGHT_LUNG])


def test_a_mask_that_is_partly_wrong_is_doubtful_and_one_that_is_elsewhere_is_refused(start):
    assert (
        "overlaps the located liver by only 7" in start(labels({1: ORGAN & (POINTS[..., 0] < 17)})).verdict.reasons[0]
    )
    far = Volume(labels({1: ORGAN}).array, replace(GRID, origin=(900.0, 0.0, 0.0)))
    for wrong, cause in (
        (labels({1: ORGAN[:, :, ::-1]}), "disagrees"),
        (far, "does not lie where the scan does"),
        (labels({}), "is empty"),
        (phantoms.scan(GRID).volume, "no label map"),
        (labels({1: ORGAN}).array, "not a ndarray"),
    ):
        with pytest.raises(InputError, match=cause):
            start(wrong)


def test_a_mask_on_other_voxels_is_resampled_and_says_so(start):
    case = start(phantoms.truth(phantoms.COARSE))
    assert "nearest" in case.notes[-1]
    assert np.mean(phantoms.whole(case) == ORGAN) > 0.99


def test_a_mask_that_lost_its_voxel_size_with_the_scan_takes_the_one_that_was_given():
    scan = Grid(GRID.shape, GRID.spacing, (0.0, 0.0, 0.0))
    (label,) = given_mask(without_geometry(labels({1: ORGAN})), scan, [LIVER], (), (), ()).labels
    np.testing.assert_array_equal(reframe(label.region, scan).array, ORGAN)


def test_the_command_fits_the_model_to_the_mask_and_the_result_can_be_worked_on(patient, scan_file, tmp_path):
    mask = patient.labels.with_array(patient.labels.array + patient.tumour.array)
    write_volume(mask, tmp_path / "mask.nii.gz")
    command = ("segment", scan_file, "-o", tmp_path / "result")
    assert "would change nothing" in refusal(*command, "--from-mask", tmp_path / "mask.nii.gz", "--method", "srdm")
    assert "--from-mask" in refusal(*command, "--segment", "5")
    assert "given mask" in succeeds(*command, "--from-mask", tmp_path / "mask.nii.gz")

    np.testing.assert_array_equal(read_labels(tmp_path / "result/mask.nii.gz").array, patient.labels.array)
    report = json.loads((tmp_path / "result/report.json").read_text())
    assert (report["verdict"], report["lesions"][0]["decision"]) == ("good", "accepted")
    case = lrsd.read_result(tmp_path / "result")
    assert case.automatic.is_given
    np.testing.assert_array_equal(accepted(case), [patient.tumour.array])
    shape, liver = mesh.rasterise(case.fits[0].landmarks, case.scan_grid).array, patient.labels.array > 0
    assert (shape & liver).sum() / (shape | liver).sum() > 0.93
    assert np.median(case.on_scan_grid(case.lesion_map()).array[patient.tumour.array]) < -25

    landmarks = case.fits[0].landmarks
    corrected = phantoms.whole(case.with_points([landmarks[0] - 6 * mesh.normals(landmarks)[0]])) > 0
    assert 0 < (corrected != liver).sum() < 0.03 * liver.sum()


def test_a_results_own_segmentation_is_taken_with_its_liver_segments_in_it(start, tmp_path):
    case = start(labels({1: ORGAN, 2: TUMOUR})).with_edit(Edit("Place planes", {}, (LiverPlan(PLANES),)))
    write_segmentation(case.with_edit(resect(case, [6, 7])), tmp_path / "own.seg.nrrd")
    again = start(tmp_path / "own.seg.nrrd")
    assert phantoms.same_mask(again, case)
    np.testing.assert_array_equal(accepted(again), accepted(case))
