"""The search one step at a time, with pins and drags."""

from dataclasses import replace

import numpy as np
import pytest

import lrsd
from lrsd.errors import ResultError
from lrsd.geometry.mesh import normals
from lrsd.geometry.resampling import resample
from lrsd.pipeline.methods import parts_of
from lrsd.tools.border.pinning import border_faces


@pytest.fixture(scope="module")
def first(patient):
    return lrsd.first_step(patient.scan)


def off_the_front(step, mm):
    (landmarks,) = step.landmarks
    front = landmarks[:, 1].argmin()
    return tuple(landmarks[front] + mm * normals(landmarks)[front])


def gap(step, point):
    return step.shapes[0].distances(point).min()


def test_the_parts_add_up_to_the_scan_and_the_tumour_is_in_the_sparse_one(first, patient, liver_model):
    (atlas,) = first.atlases
    grid = atlas.sparse.grid
    tumour, liver = (resample(each, grid, fill=0).array > 0.95 for each in (patient.tumour, atlas.prior))
    seen = resample(patient.scan, grid, window=liver_model.organ.window).array
    assert np.abs(atlas.low_rank.array + atlas.sparse.array - seen)[liver].mean() < 2
    assert atlas.sparse.array[tumour].mean() < -30 and np.median(np.abs(atlas.sparse.array[liver & ~tumour])) < 1
    assert 1 <= atlas.cluster.number <= atlas.cluster.count == len(liver_model.atlas.clusters)
    assert np.median(atlas.cluster.image.array[liver]) == pytest.approx(np.median(seen[liver]), abs=10)


@pytest.mark.parametrize("evidence", ["learned", "profiles"])
def test_a_pin_holds_in_every_later_step_and_in_the_mask(first, evidence):
    settings = lrsd.Settings(evidence=evidence, iterations=2)
    search = first.searches[0].using(parts_of(settings))
    search.settings, search.run = settings, replace(search.run, settings=settings)
    step = replace(first, searches=(search,), states=(search.first,)).next()
    pin, before = off_the_front(step, -12), step.landmarks[0].copy()

    pinned = step.with_pins([pin])
    later = list(pinned.following())
    assert len(later) == 5 and max(gap(each, pin) for each in (pinned, *later)) < 0.3
    assert gap(pinned.with_pins([]).next(), pin) > 2, "without the pin, the search would leave it"
    assert np.array_equal(step.landmarks[0], before) and not step.pins
    case = later[-1].result()
    assert case.points == (pin,) and len(border_faces(case.mask(), pin))


def test_a_drag_moves_the_mesh_within_its_radius_and_takes_a_pin_along(first):
    start, end = off_the_front(first, 0), off_the_front(first, -10)
    dragged = first.dragged(start, end, 25)
    moves = np.linalg.norm(dragged.landmarks[0] - first.landmarks[0], axis=1)
    assert dragged.pins == (end,) and gap(dragged, end) < 0.01
    assert (moves > 2).sum() > 10 and moves[first.shapes[0].distances(start) > 36].max() < 0.01
    assert dragged.dragged(end, start, 25).pins == (start,)


def test_a_misplaced_pin_or_drag_is_refused(first, patient):
    x, _, z = off_the_front(first, 0)
    in_the_air = x, patient.scan.grid.corners[:, 1].min(), z
    for point, cause in (
        ((0, 0, 5000), "outside the scan"),
        ((0, np.nan, 0), "three finite numbers"),
        (in_the_air, "beyond the body wall"),
    ):
        with pytest.raises(ResultError, match=cause):
            first.with_pins([point])
    with pytest.raises(ResultError, match="from the mesh"):
        first.dragged(off_the_front(first, 35), off_the_front(first, 0))
