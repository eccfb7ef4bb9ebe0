"""A child's body is segmented at an adult's size, and the result is given at its own."""

import numpy as np
import pytest

import lrsd
from lrsd.errors import OrganNotFoundError
from lrsd.geometry import mesh
from lrsd.geometry.metrics import compare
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
