"""A lesion's outline from prompts, by a learned U-Net. `lrsd.training.networks.outlining` trains it."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lrsd.errors import ModelError
from lrsd.geometry.masks import components, fill_holes
from lrsd.geometry.regions import bounds, hull, reframe, tight, union, values_in, volume_ml, widened, without
from lrsd.geometry.resampling import coarsened, region_above, resample
from lrsd.geometry.volume import Grid, Triple, Volume
from lrsd.lesions.channels import seen_window
from lrsd.predictors.schema import UNETS
from lrsd.predictors.unet import UNet
from lrsd.runtime.storage import Format
from lrsd.tools.lesion.prompts import SIDE, Prompts, channels, cube_at, spacing_for

if TYPE_CHECKING:
    from lrsd.case.case import Case

NETWORK_FILE = Path(__file__).with_name("outlines.lrsd")
NETWORK_FORMAT = Format("lesion outline network", UNet, ModelError, UNETS)
_TRAINING_MM = 1.5
"""The training scans' voxels. Finer scans are coarsened to it, or their noise would look unfamiliar."""
_FIRST_MM = 1.5
_MOST_LOOKS = 4
_CLICK_BIAS, _BIAS = 0.8, 0.4
"""Added to the logits, since labels are more generous than the network. Chosen on a held-out fold."""
_END_REACH = 0.3
"""The outline is drawn out to each end of a diameter, over this share of its length."""
_MIRRORED = (0, 1, 2)
_SPECK_SHARE, _SAME_DICE = 0.05, 0.75


@cache
def network() -> UNet:
    return NETWORK_FORMAT.load(NETWORK_FILE)


def outline(
    case: Case, value: int, prompts: Prompts, candidate: Volume | None = None, organ: Volume | None = None
) -> Volume:
    """The lesion at a click or along a diameter, on the scan's voxels. `value` is its organ's.

    A `candidate` at the click suggests the lesion's size. `organ` is shown in place of the organ's mask.
    """
    if prompts.diameter:
        cube = _cube(np.mean(prompts.diameter, axis=0), spacing_for(math.dist(*prompts.diameter)), prompts)
    else:
        cube = cube_at(np.array(prompts.inside[0]), _FIRST_MM)
        if candidate is not None:
            cube = max(cube, _cube_around(candidate.grid.corners, prompts), key=lambda each: each.spacing)
    # The lesion's size is not known until it is outlined, so each look sets the scale of the next.
    for look in range(1, _MOST_LOOKS + 1):
        seen = _seen(case, value, cube, prompts, organ=organ)
        logits = Volume(network().logits(seen), cube)
        _meet_clicks(logits, prompts)
        found = _connected(logits, prompts)
        fitted = _cube_around(cube.cropped(bounds(found.array)).corners, prompts)
        if look == _MOST_LOOKS or (not _is_cut_off(found) and (prompts.diameter or _is_alike(cube, fitted))):
            break
        cube = fitted
    mirrored = np.flip(network().logits(np.flip(seen, _MIRRORED)), _MIRRORED)
    both = logits.with_array((logits.array + mirrored) / 2 + (_BIAS if prompts.diameter else _CLICK_BIAS))
    _meet_clicks(both, prompts)
    for end in prompts.diameter:
        _bend(both, end, 0, _END_REACH * math.dist(*prompts.diameter))
    return _on_scan(case, both, _connected(both, prompts))


def added_mass(case: Case, value: int, prompts: Prompts, found_ml: float) -> Volume | None:
    """The outline of the part that the user has added to the organ at a click, if that part is itself a mass.

    One that looks like the organ stands out only by lying beyond it. Once a border point has taken it in, the click has
    found nothing, or no more than a scar or a vessel within it: `found_ml`.
    """
    organ = case.organ_masks()[value - 1]
    added = tight(organ.with_array(organ.array & (reframe(case.automatic.mask, organ.grid).array != value)))
    part = _piece_at(added, prompts.inside[0], 0.0) if added.array.any() else added
    if found_ml >= _SPECK_SHARE * volume_ml(part):
        return None
    mass = outline(case, value, prompts, organ=without(organ, part))
    shared = 2 * np.count_nonzero(values_in(mass, part)) / (mass.array.sum() + part.array.sum())
    return mass if shared > _SAME_DICE else None


def corrected(case: Case, value: int, prompts: Prompts, previous: Volume, click: Triple) -> Volume:
    """An outline with the missed part at `click` added, or the leak there removed. `prompts` include that click.

    The network may change its mind elsewhere too, but the user has seen the rest and let it stand.
    """
    cube = _cube_around(np.vstack([previous.grid.corners, click]), prompts)
    logits = Volume(network().logits(_seen(case, value, cube, prompts, previous)) + _BIAS, cube)
    _meet_clicks(logits, prompts)
    new, adding = _on_scan(case, logits, logits.with_array(logits.array > 0)), click in prompts.inside
    change = _piece_at(without(new, previous) if adding else without(previous, new), click, cube.spacing[0])
    # A click far from the outline means a large error, even where the network sees none.
    beyond = cube.points(np.argwhere((_shares(previous, cube, case.scan_grid) > 0.5) == adding))
    gap = float(np.linalg.norm(beyond - click, axis=1).min(initial=8 * cube.spacing[0]))
    meant = ball_at(case, click, 0.7 * gap)
    if change.array.sum() < 0.2 * meant.array.sum():
        change = union(case.scan_grid, [change, meant])
    return union(case.scan_grid, [previous, change]) if adding else without(previous, change)


def ball_at(case: Case, centre: Triple, radius_mm: float) -> Volume:
    grid = case.scan_grid.cropped(case.scan_grid.box(np.array([centre]), radius_mm))
    return tight(Volume(np.linalg.norm(grid.points() - centre, axis=-1) <= radius_mm, grid))


def _is_cut_off(found: Volume) -> bool:
    return bool(found.array.sum() - found.array[1:-1, 1:-1, 1:-1].sum() > 20)


def _is_alike(cube: Grid, other: Grid) -> bool:
    shift = math.dist(cube.corners.mean(axis=0), other.corners.mean(axis=0)) / cube.spacing[0]
    return shift < 5 and abs(math.log(other.spacing[0] / cube.spacing[0])) < 0.25


def _piece_at(region: Volume, point: Triple, slack_mm: float) -> Volume:
    """The connected part of a region that is nearest to a point; nothing if none is at the point."""
    pieces, voxels = components(region.array), np.argwhere(region.array)
    gaps = np.linalg.norm(region.grid.points(voxels) - point, axis=1)
    is_near = gaps.min(initial=np.inf) <= slack_mm + max(region.grid.spacing)
    return tight(region.with_array(pieces == (pieces[*voxels[gaps.argmin()]] if is_near else -1)))


def _cube(centre: np.ndarray, spacing: float, prompts: Prompts) -> Grid:
    """The network knows diameters within its slices, so the cube is turned for one that crosses axial slices."""
    cube = cube_at(centre, spacing)
    way = np.ptp(np.array(prompts.diameter), axis=0) if prompts.diameter else np.zeros(3)
    if way[2] <= 0.35 * np.linalg.norm(way):
        return cube
    return replace(cube, direction=tuple(np.roll(np.eye(3), 2 - way.argmin(), axis=1).ravel().tolist()))


def _cube_around(points: np.ndarray, prompts: Prompts) -> Grid:
    points = np.vstack([points, *prompts.inside, *prompts.diameter])
    low, high = points.min(axis=0), points.max(axis=0)
    return _cube((low + high) / 2, spacing_for(float((high - low).max()) + _TRAINING_MM), prompts)


def _seen(
    case: Case, value: int, cube: Grid, prompts: Prompts, previous: Volume | None = None, organ: Volume | None = None
) -> np.ndarray:
    fit = case.fits[value - 1]
    level = float(np.median(fit.healthy.at((fit.landmarks[::8] + fit.landmarks.mean(axis=0)) / 2)))
    near, window = case.ct.cropped(case.ct.grid.box(cube.corners, 2 * _TRAINING_MM)), seen_window(fit.organ, level)
    if cube.spacing[0] < _TRAINING_MM:
        near = coarsened(near, _TRAINING_MM, window)
    mask = _shares(organ or case.organ_masks()[value - 1], cube, case.scan_grid)
    before = None if previous is None else _shares(previous, cube, case.scan_grid)
    return channels(resample(near, cube, window=window), mask, level, fit.organ, prompts, before)


def _shares(region: Volume, cube: Grid, lattice: Grid) -> np.ndarray:
    return resample(reframe(region, hull(lattice, [cube], cube.spacing[0])), cube, fill=0.0).array


def _meet_clicks(logits: Volume, prompts: Prompts) -> None:
    """Put each click on its side of the outline, whatever the network holds."""
    for points, level in ((prompts.inside, 1), (prompts.outside, -1)):
        for point in points:
            _bend(logits, point, level, 2 * logits.grid.spacing[0])


def _bend(logits: Volume, point: Triple, level: float, sigma_mm: float) -> None:
    """Raise the logits around a point until they reach `level` there, in place. A negative level lowers them."""
    lack = level - float(logits.at(point))
    if (lack < 0) == (level < 0) and logits.grid.contains(point):
        near = logits.cropped(logits.grid.box(np.array([point]), 3 * sigma_mm))
        near.array[...] += lack * np.exp(-np.square((near.grid.points() - point) / sigma_mm).sum(axis=-1) / 2)


def _connected(logits: Volume, prompts: Prompts) -> Volume:
    """Where the logits are positive and hang together with a prompt, and what that encloses."""
    pieces = components(logits.array > 0)
    ends = np.array(prompts.diameter)
    points = np.linspace(ends[0], ends[1], 9)[1:-1] if len(ends) else np.array(prompts.inside)
    held = pieces[*np.clip(np.round(logits.grid.indices(points)).astype(int), 0, SIDE - 1).T]
    return logits.with_array(fill_holes(np.isin(pieces, held[held > 0])))


def _on_scan(case: Case, logits: Volume, found: Volume) -> Volume:
    """The voxels of the scan in `found`, with the logits' finer border."""
    score = np.where(found.array == (logits.array > 0), logits.array, np.where(found.array, 4, -4)).clip(-4, 4)
    return region_above(
        logits.with_array(score).cropped(widened(bounds(found.array), 2, score.shape)), 0.0, case.scan_grid
    )
