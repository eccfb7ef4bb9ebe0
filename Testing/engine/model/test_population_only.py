"""No training case can be read back from the population-only parts of a model."""

import io
import zipfile
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lrsd.atlas.training import train_atlas
from lrsd.errors import ModelError
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Volume
from lrsd.runtime import storage
from lrsd.shape.repository import train_shapes
from lrsd.solvers.statistics import population_modes
from lrsd.srdm.training import train_srdm
from support.population import examples, shape

SHAPES = [shape(seed, roughness=2.0) for seed in range(18)]
PATIENTS = [f"patient-{seed}" for seed in range(18)]
MEAN = train_shapes(SHAPES, PATIENTS).mean


def stored(part):
    """All arrays in the part's file, and its text."""
    file = io.BytesIO()
    storage.Format("part", type(part), Exception, compression=0).save(part, file)
    with zipfile.ZipFile(file) as archive:
        arrays = [np.load(io.BytesIO(archive.read(name))) for name in archive.namelist() if name.endswith(".npy")]
        return arrays, archive.read("contents.json").decode()


def unexplained(cases, arrays):
    """For each case, the share of its difference from the others that no mix of the arrays gives."""
    cases = np.reshape(cases, (len(cases), -1)).astype(float)
    size = cases.shape[1]
    rows = np.vstack([array.reshape(-1, size) for array in arrays if array.size % size == 0]).astype(float)
    missed = cases - np.linalg.lstsq(rows.T, cases.T)[0].T @ rows
    return np.linalg.norm(missed, axis=1) / np.linalg.norm(cases - cases.mean(axis=0), axis=1)


def assert_only_the_full_part_holds(cases, part, widen=lambda array: array):
    (full, full_text), (copy, copy_text) = stored(part), stored(part.population())
    assert unexplained(cases, map(widen, full)).max() < 1e-3
    assert unexplained(cases, map(widen, copy)).min() > 0.1
    assert "patient-" in full_text
    assert "patient-" not in copy_text


def test_no_shape_can_be_read_back():
    shapes = train_shapes(SHAPES, PATIENTS)
    assert len(shapes.modes) <= 6
    assert_only_the_full_part_holds(shapes.repository, shapes)


def test_no_image_can_be_read_back():
    atlas = train_atlas(examples(15), MEAN, rounds=0)

    def widen(array):
        if array.shape[1:] != atlas.mode_grid.shape:
            return array
        return np.array([resample(Volume(mode, atlas.mode_grid), atlas.grid).array for mode in array])

    assert len(atlas.modes) <= 5
    assert_only_the_full_part_holds([case.corrected.image for case in atlas.cases], atlas, widen)


def test_no_deformation_can_be_read_back():
    srdm = train_srdm(examples(5), MEAN, shapes=SHAPES, patients=PATIENTS, rounds=0)
    assert len(srdm.modes) <= 6
    assert_only_the_full_part_holds(srdm.repository, srdm)


def test_no_two_subgroups_differ_by_fewer_than_five_patients():
    groups = [set(group.members) for level in train_shapes(SHAPES, PATIENTS).subgroups for group in level]
    assert all(len(first - second) not in range(1, 5) for first, second in product(groups, [*groups, set()]))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 2**32 - 1), st.floats(3, 300), st.integers(5, 30), st.integers(1, 3))
def test_an_unusual_patient_gets_no_mode_of_their_own(seed, oddness, count, scans):
    rng = np.random.default_rng(seed)
    samples = rng.normal(size=(count + scans - 1, 400))
    samples[:scans] += oddness * rng.normal(size=400)
    modes = population_modes(samples, ["odd"] * scans + [str(number) for number in range(1, count)], most=99)
    own = samples[0] - samples[scans:].mean(axis=0)
    assert len(modes) <= count // 3
    assert np.all(np.abs(modes @ own) < 0.9 * np.linalg.norm(modes, axis=1) * np.linalg.norm(own))


@pytest.mark.parametrize(
    "train",
    [
        lambda: train_shapes(SHAPES[:8], PATIENTS[:4] * 2),
        lambda: train_atlas(examples(4) * 2, MEAN, rounds=0),
        lambda: train_srdm(examples(4) * 2, MEAN, shapes=SHAPES, patients=PATIENTS, rounds=0),
    ],
    ids=["shapes", "atlas", "srdm"],
)
def test_eight_scans_of_four_patients_are_refused(train):
    with pytest.raises(ModelError, match="at least 5 patients, and this one has 4"):
        train().population()
