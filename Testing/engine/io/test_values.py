"""The one check of a scan's values and geometry."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lrsd.errors import InputError
from lrsd.geometry.volume import Volume
from lrsd.io.reading import read_scan, write_volume
from lrsd.io.scan import check_window, checked_scan, fingerprint
from lrsd.organs import LEFT_LUNG, LIVER
from support.scans import GRID, assert_same, phantom, phantom_labels, reordered

CLEAN = phantom()
HU = CLEAN.array.astype(np.float32)
CORNERS = np.broadcast_to(np.hypot(*np.meshgrid(np.linspace(-1, 1, 48), np.linspace(-1, 1, 40))) > 1, GRID.shape)


@pytest.mark.parametrize(
    ("padding", "dtype"), [(-2000, np.int16), (-3024, np.int16), (-32768, np.int16), (-1e30, np.float32)]
)
def test_padding_becomes_air_and_the_callers_array_stays(padding, dtype):
    padded = np.where(CORNERS, padding, HU).astype(dtype)
    assert_same(checked_scan(Volume(padded, GRID)).volume, CLEAN.with_array(np.where(CORNERS, -1024, HU)))
    assert padded.min() == dtype(padding)


def test_metal_keeps_its_values():
    metal = CLEAN.array.copy()
    metal[8:16, 28:33, 20:28] = 30000
    scan = checked_scan(CLEAN.with_array(metal))
    check_window(scan, LIVER)
    assert_same(scan.volume, CLEAN.with_array(metal))


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_a_stray_nan_takes_its_neighbours_value_and_nan_padding_becomes_air(tmp_path, suffix):
    holed = np.where(CORNERS, np.nan, HU)
    holed[10, 20, 15], holed[11, 22, 14] = np.nan, np.inf
    write_volume(CLEAN.with_array(holed), tmp_path / f"ct{suffix}")
    scan = read_scan(tmp_path / f"ct{suffix}")
    assert scan.volume.array[[10, 11], [20, 22], [15, 14]] == pytest.approx([110, 110], abs=12)
    assert (scan.volume.array[:, 0, 0] == -1024).all()
    assert "held no number" in scan.notes[0]


def test_a_hole_of_nan_in_the_body_is_refused():
    holed = HU.copy()
    holed[9:15] = np.nan
    with pytest.raises(InputError, match="no numbers"):
        checked_scan(CLEAN.with_array(holed))


NOT_HOUNSFIELD = {
    "plus 1024": (HU + 1024).astype(np.uint16),
    "plus 1024 with padding": np.where(CORNERS, -2000, HU + 1024),
    "plus 1024 with padding of -1024": np.where(CORNERS, -1024, HU + 1024),
    "minus 1024": HU - 1024,
    "0 to 1": (HU - HU.min()) / np.ptp(HU),
    "0 to 255": np.interp(HU, (-160, 240), (0, 255)).astype(np.uint8),
    "z-scores": (HU - HU.mean()) / HU.std(),
    "negative values wrapped round": CLEAN.array.view(np.uint16),
    "MRI": np.abs(np.interp(HU, (-1000, -100, 30, 110, 500), (0, 600, 150, 250, 50)) + HU % 7).astype(np.int16),
}


@pytest.mark.parametrize("kind", NOT_HOUNSFIELD)
def test_values_that_are_not_hounsfield_units_are_refused(kind):
    with pytest.raises(InputError, match="not Hounsfield units"):
        checked_scan(CLEAN.with_array(NOT_HOUNSFIELD[kind]))


@pytest.mark.parametrize("dtype", [np.uint8, bool, np.float32])
def test_a_label_map_is_refused_as_such(dtype):
    with pytest.raises(InputError, match="label map"):
        checked_scan(Volume(phantom_labels().array.astype(dtype), GRID))


@pytest.mark.parametrize("value", [0, -1000, np.nan])
def test_a_blank_image_is_refused(value):
    with pytest.raises(InputError, match="blank"):
        checked_scan(Volume(np.full(GRID.shape, value), GRID))


@pytest.mark.parametrize(
    ("window", "organ"),
    [((-125, 275), LIVER), ((-100, 160), LIVER), ((-1350, 150), LEFT_LUNG), ((-1000, 100), LEFT_LUNG)],
)
def test_a_clipped_scan_passes_if_it_holds_what_the_model_needs(window, organ):
    clipped = CLEAN.with_array(CLEAN.array.clip(*window))
    scan = checked_scan(clipped)
    check_window(scan, organ)
    assert_same(scan.volume, clipped)


def test_a_scan_that_merely_holds_nothing_bright_is_not_taken_for_clipped():
    boneless = CLEAN.with_array(phantom(noise=0).array.clip(max=40) + HU - phantom(noise=0).array)
    scan = checked_scan(boneless)
    check_window(scan, LIVER)
    assert scan.volume.array.max() < 100


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize(
    ("window", "organ"),
    [((-50, 250), LIVER), ((-1000, 100), LIVER), ((-125, 275), LEFT_LUNG), ((-1000, 20), LEFT_LUNG)],
)
def test_a_clipped_scan_is_refused_if_it_lacks_what_the_model_needs(window, organ, padded):
    with pytest.raises(InputError, match="clipped to a window"):
        check_window(checked_scan(CLEAN.with_array(np.where(CORNERS & padded, -2000, HU.clip(*window)))), organ)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"spacing": (0.0007, 0.0007, 0.005)}, "voxel size"),
        ({"spacing": (1.0, 1.0, 40.0)}, "voxel size"),
        ({"spacing": (1.0, 0.0, 1.0)}, "no valid spacing"),
        ({"origin": (0.0, np.nan, 0.0)}, "no valid spacing"),
        ({"direction": (1, 1, 0, 0, 0, 0, 0, 0, 1)}, "no valid spacing"),
        ({"direction": (1, 0.2, 0.2, 0, 1, 0.2, 0, 0, 1)}, "skewed"),
    ],
)
def test_impossible_geometry_is_refused(fields, cause):
    with pytest.raises(InputError, match=cause):
        checked_scan(Volume(CLEAN.array, replace(GRID, **fields)))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.permutations(range(3)), st.sets(st.integers(0, 2)), st.sampled_from([np.int16, np.int32, np.float64]))
def test_the_fingerprint_ignores_axis_order_and_type(axes, flips, dtype):
    stored = reordered(CLEAN.with_array(CLEAN.array.astype(dtype)), axes, tuple(flips))
    assert fingerprint(stored) == fingerprint(checked_scan(stored).volume) == fingerprint(CLEAN)


def test_the_fingerprint_tells_other_values_another_place_and_a_mirror_image_apart():
    moved = Volume(CLEAN.array, replace(GRID, origin=(0.0, 0.0, 0.0)))
    assert len(set(map(fingerprint, [CLEAN, phantom(seed=1), moved, CLEAN.with_array(CLEAN.array[..., ::-1])]))) == 4


@pytest.mark.parametrize(
    ("name", "organ"),
    [
        ("liver/imagesTr/liver_035", LIVER),
        ("liver/imagesTs/liver_031", LIVER),
        ("lung/imagesTr/lctsc_02503", LEFT_LUNG),
        ("lung/imagesTs/lung1_002", LEFT_LUNG),
    ],
)
def test_real_scans_pass_and_are_refused_without_their_intercept(shared_data, name, organ):
    scan = read_scan(shared_data / f"{name}.nii.gz")
    check_window(scan, organ)
    assert scan.notes == ()
    for shift in (1024, 1000, -1024):
        with pytest.raises(InputError, match="Hounsfield units"):
            checked_scan(scan.volume.with_array(scan.volume.array + shift))
