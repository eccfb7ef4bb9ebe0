"""An organ that padding cuts gives its visible part, and is marked incomplete."""

import numpy as np
import pytest
from scipy import ndimage

import lrsd
from lrsd.geometry.metrics import compare
from lrsd.geometry.regions import reframe
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.reading import read_labels, read_scan
from lrsd.pipeline.field_of_view import FieldOfView
from lrsd.shape.outline import Outline
from support.scans import CENTRE, phantom, phantom_labels, reordered

FINE = Grid.around(phantom().grid.corners, 2.0)
PLACE = FINE.points() - CENTRE
CUTS = {
    "top": PLACE[..., 2] > 8,
    "bottom": PLACE[..., 2] < -12,
    "side": PLACE[..., 0] < -40,
    "front": PLACE[..., 1] < -10,
    "circle": np.hypot(PLACE[..., 0] - 30, PLACE[..., 1]) > 70,
    "oblique": PLACE @ (0.3, 0.2, 0.93) > 0,
    "middle": np.abs(PLACE[..., 2]) < 8,
}


@pytest.fixture(scope="module")
def body():
    return phantom(FINE), phantom_labels(FINE).array > 0


def hidden_share(scan, organ):
    outline = Outline.of(Volume(organ, FINE), 1000)
    return FieldOfView.of(scan).hidden(outline.points, outline.normals).mean()


@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize(("floor", "padding"), [(-1024, -1024), (-1024, -1000), (-1024, 0), (-1024, 110), (-125, -125)])
def test_padding_of_any_value_on_any_side_hides_the_organ(body, cut, floor, padding):
    scan, organ = body
    padded = scan.with_array(np.where(CUTS[cut], padding, scan.array.clip(floor)).astype(np.int16))
    assert hidden_share(padded, organ & ~CUTS[cut]) > 0.05


@pytest.mark.parametrize("floor", [-1024, -125, -90])
def test_neither_skin_nor_clipped_air_within_the_body_hides_anything(body, floor):
    scan, organ = body
    lung = ndimage.binary_dilation(organ, iterations=8) & ~organ & (PLACE[..., 2] > 15)
    clipped = scan.with_array(np.where(lung, -1000, scan.array).clip(floor))
    assert hidden_share(clipped, organ) == 0
    assert not FieldOfView.of(clipped).is_cropped


def test_blank_slices_are_cropped_in_any_axis_order_even_if_their_air_is_noisy(body):
    scan, _ = body
    air = np.random.default_rng(0).normal(-1000, 10, FINE.shape).astype(np.int16)
    padded = reordered(scan.with_array(np.where(CUTS["top"], air, scan.array)), (2, 0, 1), (0,))
    assert FieldOfView.of(padded).scan.array.size == np.count_nonzero(~CUTS["top"])


def segmented(scan, padding, hu, truth, organ):
    case = lrsd.segment(scan.with_array(np.where(padding, hu, scan.array).astype(np.int16)), organ=organ)
    mask = reframe(case.mask(), scan.grid)
    assert case.verdict.incomplete
    assert compare(mask, scan.with_array(truth & ~padding)).dice > 95
    assert np.count_nonzero(mask.array[padding]) * scan.grid.voxel_ml < 1
    return case


def test_a_liver_under_blank_slices(shared_data):
    scan = read_scan(shared_data / "liver" / "imagesTs" / "liver_030.nii.gz").volume
    truth = read_labels(shared_data / "liver" / "labelsTs" / "liver_030.nii.gz").array > 0
    segmented(scan, np.indices(scan.grid.shape)[0] >= 76, -1000, truth, "liver")


def test_a_liver_beside_oblique_padding_that_is_as_bright_as_itself(patient):
    points, liver = patient.scan.grid.points(), patient.labels.array > 0
    padding = (points - points[liver].mean(axis=0)) @ (0.3, 0.2, 0.93) > 25
    segmented(patient.scan, padding, np.median(patient.scan.array[liver]), liver, "liver")


def test_a_lung_that_opens_into_a_circle_of_air(shared_data):
    scan = read_scan(shared_data / "lung" / "imagesTs" / "lung1_008.nii.gz").volume
    truth = read_labels(shared_data / "lung" / "labelsTs" / "lung1_008.nii.gz").array == 2
    place = scan.grid.points() - scan.grid.points(np.argwhere(truth).mean(axis=0))
    case = segmented(scan, np.hypot(place[..., 0] + 70, place[..., 1]) > 105, -1000, truth, "left-lung")
    assert not any("free air" in reason for reason in case.verdict.reasons)
