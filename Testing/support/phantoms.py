"""Cases that need no model: ellipsoid organs, whose fits can be given a leak or a missed lobe."""

from dataclasses import replace
from functools import cache

import numpy as np

from lrsd.case.case import Case
from lrsd.geometry.mesh import icosphere
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.scan import Scan
from lrsd.lesions.candidates import Candidate
from lrsd.organs import LEFT_LUNG, LIVER, RIGHT_LUNG
from lrsd.pipeline.fit import MARGIN_MM, Fit, Verdict
from lrsd.predictors.prediction import MAX_LOGIT
from lrsd.settings import DEFAULT

GRID = Grid((56, 110, 176), (1.5, 1.5, 2.5), (-95.0, -82.0, -70.0))
THICK = Grid((17, 110, 130), (1.0, 1.0, 8.0), (-64.3, -54.6, -65.0))
OBLIQUE = Grid((60, 90, 90), (1.5, 1.5, 2.0), (-13.0, -93.0, -59.0), (0.8, -0.6, 0, 0.6, 0.8, 0, 0, 0, 1))
COARSE = Grid((24, 28, 40), (4.0, 4.0, 4.0), (-70.0, -54.0, -46.0))
RADII = np.array([50.0, 40.0, 36.0])
ORGAN_HU, NEIGHBOUR_HU, FAT_HU = 110, 85, -80
DARK = ((-20.0, 5.0, 0.0), 12.0, 45)
BRIGHT = ((15.0, -10.0, 10.0), 6.0, 150)
UNNOTICED = ((10.0, 18.0, -12.0), 7.0, 60)
"""Centre, radius and HU of each lesion. The fit's classifier misses the last."""
TIP = (50.0, 0.0, 0.0)
"""Where a neighbour touches the organ."""
NEIGHBOUR = ((62.0, 0.0, 0.0), 18.0)
LOBE_TIP = (-50.0, 0.0, 0.0)


def depth(points, centre=(0, 0, 0), radii=RADII):
    """Roughly the millimetres within an ellipsoid."""
    return (1 - np.linalg.norm((points - centre) / radii, axis=-1)) * np.min(radii)


def truth(grid=GRID):
    return Volume(depth(grid.points()) > 0, grid)


@cache
def scan(grid=GRID):
    hu = np.empty(grid.shape, np.int16)
    noise = np.random.default_rng(0)
    for k, plane in enumerate(hu):
        points = grid.cropped((slice(k, k + 1), slice(0, grid.shape[1]), slice(0, grid.shape[2]))).points()[0]
        plane[:] = np.where(depth(points, *NEIGHBOUR) > 0, NEIGHBOUR_HU, FAT_HU)
        plane[depth(points) > 0] = ORGAN_HU
        for centre, radius, level in (DARK, BRIGHT, UNNOTICED):
            plane[depth(points, centre, radius) > 0] = level
        plane += noise.normal(0, 8, plane.shape).astype(np.int16)
    return Scan(Volume(hu, grid))


def fit(fault=None, organ=LIVER, centre=(0, 0, 0), radii=RADII, spacing=2.0):
    """`fault` is "leak" (into the neighbour) or "lobe" (all beyond x = -30 is missed)."""
    landmarks = icosphere()[0] * radii + centre
    grid = Grid.around(landmarks, spacing, MARGIN_MM)
    points = grid.points()
    inside = depth(points, centre, radii)
    uncertainty = np.zeros(len(landmarks))
    if fault == "leak":
        inside = np.maximum(inside, depth(points, *NEIGHBOUR))
        uncertainty = np.exp(-np.square(landmarks - TIP).sum(axis=1) / 20**2)
    if fault == "lobe":
        inside = np.minimum(inside, points[..., 0] + 30)
        landmarks[:, 0] = np.maximum(landmarks[:, 0], -30)
    lesion = np.maximum(*(depth(points, place, radius) for place, radius, _ in (DARK, BRIGHT)))
    coarse = Grid.around(landmarks, 8.0, MARGIN_MM)
    logits = Volume(np.clip(3 * lesion, -MAX_LOGIT, MAX_LOGIT).astype(np.float32), grid)
    return Fit(
        organ=organ,
        landmarks=landmarks,
        modes=np.stack([0.1 * (landmarks - centre) * axis for axis in np.eye(3)]),
        uncertainty=uncertainty,
        logits=Volume(np.clip(inside, -MAX_LOGIT, MAX_LOGIT).astype(np.float32), grid),
        healthy=Volume(np.full(coarse.shape, ORGAN_HU, np.float32), coarse),
        lesion_logits=logits,
        candidates=tuple(
            candidate(grid, *each) for each in (DARK, BRIGHT) if depth(np.array(each[0]), centre, radii) > 0
        ),
        verdict=Verdict("doubtful", ("The border is unclear.",)) if fault else Verdict("good"),
        settings=DEFAULT,
        model_name="phantom",
        model_hash="0" * 64,
        seconds={"search": 1.0},
    )


def candidate(grid, centre, radius, hu, *, beyond_border=False):
    near = grid.cropped(grid.box(np.array([centre]), radius + 4))
    return Candidate(Volume(depth(near.points(), centre, radius), near), hu / 200, beyond_border)


def case(fault=None, grid=GRID, label="Phantom", spacing=2.0):
    return Case.of(scan(grid), [fit(fault, spacing=spacing)], label)


def pair():
    """Two organs whose fits overlap around x = 0."""
    organs = [replace(LIVER, name=lung.name, title=lung.title) for lung in (RIGHT_LUNG, LEFT_LUNG)]
    fits = [fit(None, organ, (x, 0, 0), np.array([28.0, 35, 30])) for organ, x in zip(organs, (-22, 22), strict=True)]
    return Case.of(scan(), fits, "Pair")


def ball(grid, centre, radius):
    return depth(grid.points(), centre, radius) > 0


def whole(case):
    return case.on_scan_grid(case.mask()).array


def painted(case, stroke, value):
    return case.with_painted(Volume(np.where(stroke, value, whole(case)).astype(np.uint8), case.scan_grid))


def changed_places(one, other):
    return one.scan_grid.points(np.argwhere(whole(one) != whole(other)))


def same_mask(one, other):
    return np.array_equal(whole(one), whole(other))
