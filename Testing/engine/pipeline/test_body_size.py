"""A child's body is segmented at an adult's size, and the result is given at its own."""

import numpy as np
import pytest

import lrsd
from lrsd.errors import OrganNotFoundError
from lrsd.geometry import mesh
from lrsd.geometry.metrics import compare
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.reading import read_labels, read_scan
from lrsd.pipeline.runner import Search


@pytest.mark.parametrize(
    ("folder", "name", "organ", "values", "size", "dice"),
    [
        ("liver", "liver_031", "liver", (1, 2), 0.5, 95),
        ("liver", "liver_045", "liver", (1, 2), 0.5, 93),
        ("lung", "lung1_008", "left-lung", (2,), 0.65, 96),
    ],
)
def test_a_child_is_segmented_as_well_as_the_adult(shared_data, folder, name, organ, values, size, dice):
    scan = read_scan(shared_data / folder / "imagesTs" / f"{name}.nii.gz").volume.scaled(size)
    labels = read_labels(shared_data / folder / "labelsTs" / f"{name}.nii.gz")
    case = lrsd.segment(scan, organ=organ)
    assert compare(case.mask(), scan.with_array(np.isin(labels.array, values))).dice > dice
    assert (case.verdict.level, case.verdict.incomplete) == ("good", False)


def test_a_childs_click_shapes_and_prior_are_in_its_own_millimetres(patient, liver_model):
    scan, truth = patient.scan.scaled(0.5), patient.labels.scaled(0.5)
    centre = scan.grid.points(np.argwhere(truth.array).mean(axis=0))
    search = Search(scan, liver_model, inside=tuple(centre))
    assert search.run.scale > 1.5
    assert compare(mesh.rasterise(search.first.landmarks, scan.grid), truth).dice > 90
    assert compare(search.prior.with_array(search.prior.array > 0.5), truth).dice > 85
    placed = search.first.landmarks + 4
    assert np.allclose(search.moved(placed).landmarks, placed)


def test_an_adult_keeps_its_size_even_with_a_small_part_of_the_organ_in_the_scan(patient, liver_model):
    start = int(np.quantile(np.argwhere(patient.labels.array)[:, 0], 0.65))
    top = patient.scan.cropped(tuple(map(slice, (start, 0, 0), patient.scan.grid.shape)))
    assert Search(top, liver_model).run.scale == 1


def test_a_childs_pelvis_holds_no_liver(shared_data):
    scan = read_scan(shared_data / "liver" / "imagesTr" / "liver_018.nii.gz").volume
    with pytest.raises(OrganNotFoundError):
        lrsd.segment(scan.cropped(tuple(map(slice, (0, 0, 0), (120, *scan.grid.shape[1:])))).scaled(0.5))


@pytest.mark.parametrize("field", ["square", "round"])
def test_an_adults_cut_liver_in_a_tight_field_of_view_is_no_childs(shared_data, liver_model, field):
    scan = read_scan(shared_data / "liver" / "imagesTr" / "liver_034.nii.gz").volume
    voxels = np.argwhere(read_labels(shared_data / "liver" / "labelsTr" / "liver_034.nii.gz").array)
    top = int(voxels[:, 0].min() + 0.35 * np.ptp(voxels[:, 0]))
    tip = scan.cropped((slice(0, top), *(slice(int(middle) - 66, int(middle) + 66) for middle in voxels.mean(0)[1:])))
    if field == "round":
        offsets = (tip.grid.points() - tip.grid.corners.mean(axis=0))[..., :2]
        tip = tip.with_array(np.where(np.linalg.norm(offsets, axis=-1) < 99, tip.array, -1000))
    assert Search(tip, liver_model).run.scale == 1


def test_a_heart_in_a_tight_field_of_view_is_not_enlarged_into_a_liver(shared_data):
    scan = read_scan(shared_data / "liver" / "imagesTr" / "liver_018.nii.gz").volume
    with pytest.raises(OrganNotFoundError):
        lrsd.segment(scan.cropped(np.s_[222:290, 80:200, 110:230]))


def test_a_brain_is_no_liver():
    grid = Grid.around(np.array([[-125.0, -125, -100], [125, 125, 100]]), 2.5)
    radius = np.linalg.norm(grid.points() / (75, 95, 85), axis=-1)
    hu = np.select([radius < 0.86, radius < 0.94, radius < 1], [35, 1000, 20], -1000)
    with pytest.raises(OrganNotFoundError):
        lrsd.segment(Volume((hu + np.random.default_rng(0).normal(0, 6, grid.shape)).astype(np.int16), grid))


def test_a_cropped_scan_that_lost_its_voxel_size_does_not_pass_for_a_childs(shared_data):
    scan = read_scan(shared_data / "liver" / "imagesTr" / "liver_011.nii.gz").volume
    verdict = lrsd.segment(Volume(scan.array, Grid(scan.grid.shape, (1, 1, 1), (0, 0, 0)))).verdict
    assert verdict.level == "doubtful"
    assert "lost its voxel size" in " ".join(verdict.reasons)
