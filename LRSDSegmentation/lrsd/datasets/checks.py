"""Finding the bad cases of a data set before the long work begins."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import product

import numpy as np
from scipy import ndimage

from lrsd.datasets.case import LabelledCase, refuse_cases
from lrsd.errors import InputError
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.scan import Scan, along_patient_axes, check_window, fingerprint
from lrsd.io.voxel_size import check_voxel_size
from lrsd.organs import Organ
from lrsd.runtime.progress import Progress, silent

_FLIPS = [np.array(signs) for signs in product((1, -1), repeat=3)]
_FLIP_NAMES = ("left for right", "front for back", "head for feet")
_SHIFTS = [mm * np.array(way) for way in product((-1, 0, 1), repeat=3) if any(way) for mm in (6.0, 12.0)]
_SMALLEST_ML = 0.1
_BORDER_POINTS = 3000
_SILHOUETTE_SIZE = 20
_CLEARLY_BETTER_DICE = 0.1


@dataclass(frozen=True)
class _Summary:
    """What is kept of a case, to compare it with the others."""

    case: LabelledCase
    silhouette: np.ndarray
    mask_hash: str
    scan_hash: str | None = None
    contrast: float | None = None


def check_cases(cases: Sequence[LabelledCase], organ: Organ, progress: Progress = silent) -> None:
    """Raise one `InputError` that names each case that is unreadable, empty, misplaced, mirrored or a duplicate."""
    summaries, problems = [], []
    for done, case in enumerate(cases):
        progress("Checking the cases", done / len(cases))
        try:
            summaries.append(_summary(case, organ))
        except InputError as error:
            problems.append((case.name, str(error)))
    problems += [*_duplicates(summaries), *_without_edges(summaries), *_mirrored(summaries)]
    refuse_cases(sorted(problems))


def _summary(case: LabelledCase, organ: Organ) -> _Summary:
    mask = case.masks()[0]
    check_voxel_size(mask.grid)
    millilitres = np.count_nonzero(mask.array) * mask.grid.voxel_ml
    if millilitres < _SMALLEST_ML:
        raise InputError(f"Its label is empty: it holds no {organ.title.lower()}. Check --label or --segment.")
    mask = mask.cropped(ndimage.find_objects(mask.array.view(np.uint8))[0])
    mask_hash = sha256(np.packbits(along_patient_axes(mask)).tobytes()).hexdigest()
    side = 10 * millilitres ** (1 / 3)
    step = min(2.5, side / 15)
    soft = smooth(resample(mask, Grid.around(mask.grid.corners, step, 5 * step), fill=0.0), step)
    if not case.has_image:
        return _Summary(case, _silhouette(soft, side), mask_hash)
    scan = case.scan()
    check_window(Scan(scan), organ)
    contrast = _check_place(scan, _across_border(soft, max(1.2 * step, 0.6 * max(scan.grid.spacing[:2]))), organ)
    return _Summary(case, _silhouette(soft, side), mask_hash, fingerprint(scan), contrast)


def _across_border(soft: Volume, reach: float) -> np.ndarray:
    """`[2, n, 3]`: points `reach` mm inside the border, and their partners outside it."""
    border = np.argwhere(np.abs(soft.array - 0.5 * soft.array.max()) < 0.15)
    border = border[np.random.default_rng(0).permutation(len(border))[:_BORDER_POINTS]]
    inwards = np.stack([slope[*border.T] for slope in np.gradient(soft.array)], axis=-1)[:, ::-1]
    inwards *= reach / np.maximum(np.linalg.norm(inwards, axis=1, keepdims=True), 1e-6)
    points = soft.grid.points(border)
    return np.stack([points + inwards, points - inwards])


def _contrast(scan: Volume, pairs: np.ndarray, organ: Organ) -> float:
    """How far the histograms on the two sides of a border differ, from 0 to 1."""
    values = np.clip(scan.at(pairs), *organ.window)
    inside, outside = (np.histogram(side, 16, organ.window)[0] for side in values)
    return float(np.abs(inside - outside).sum() / values.size)


def _check_place(scan: Volume, pairs: np.ndarray, organ: Organ) -> float:
    """The contrast along the label's border, unless the label would fit the scan clearly better elsewhere."""
    if scan.grid.contains(pairs[0]).mean() < 0.8:
        raise InputError("Its label is misplaced: it reaches far outside the scan. Check its origin and direction.")
    contrast = _contrast(scan, pairs, organ)
    clearly_better = max(1.3 * contrast, contrast + 0.15)
    centre = scan.grid.corners.mean(axis=0)
    flipped = [_contrast(scan, centre + (pairs - centre) * flip, organ) for flip in _FLIPS]
    shifted = [_contrast(scan, pairs + shift, organ) for shift in _SHIFTS]
    if max(flipped) > max(clearly_better, *shifted):
        raise InputError(f"Its label is mirrored against the scan, {_named(_FLIPS[np.argmax(flipped)])}.")
    if max(shifted) > clearly_better:
        raise InputError("Its label is misplaced: it follows the scan's edges far better when it is moved.")
    return contrast


def _named(flip: np.ndarray) -> str:
    return " and ".join(name for name, sign in zip(_FLIP_NAMES, flip, strict=True) if sign < 0)


def _silhouette(soft: Volume, side: float) -> np.ndarray:
    """The shape on a small `[x, y, z]` grid, free of its place and of its size, the `side` of an equal cube."""
    centre = soft.grid.points(ndimage.center_of_mass(soft.array))
    lattice = np.moveaxis(np.indices((_SILHOUETTE_SIZE,) * 3), 0, -1) / (_SILHOUETTE_SIZE - 1) - 0.5
    return soft.at(centre + 2.2 * side * lattice)


def _duplicates(summaries: Sequence[_Summary]) -> Iterator[tuple[str, str]]:
    scans: dict[str, LabelledCase] = {}
    masks: dict[str, LabelledCase] = {}
    for summary in summaries:
        case = summary.case
        if summary.scan_hash and (first := scans.setdefault(summary.scan_hash, case)) is not case:
            yield case.name, f"A duplicate: its scan is that of {first.name}."
        # One patient's phases may well share a mask.
        elif (first := masks.setdefault(summary.mask_hash, case)).patient != case.patient:
            yield case.name, f"A duplicate: its label is that of {first.name}, who is not listed as the same patient."


def _without_edges(summaries: Sequence[_Summary]) -> Iterator[tuple[str, str]]:
    contrasts = {summary.case.name: summary.contrast for summary in summaries if summary.contrast is not None}
    for name, contrast in contrasts.items():
        if contrast < 0.35 * np.quantile(list(contrasts.values()), 0.6):
            yield name, "Its label is misplaced: its border follows no edge in the scan. Is it another scan's label?"


def _mirrored(summaries: Sequence[_Summary]) -> Iterator[tuple[str, str]]:
    """Cases whose shape matches the others' far better in a mirror: scan and label share a wrong header."""
    if len(summaries) < 3:
        return
    shapes = np.array([[each.silhouette[::x, ::y, ::z].ravel() for x, y, z in _FLIPS] for each in summaries])
    # The mean of a mixed set is symmetric, so the most typical case stands in for it at first.
    upright = shapes[:, 0]
    reference = upright[np.argmax(np.quantile(upright @ upright.T, 0.75, axis=1))]
    for _ in range(3):
        best = (shapes @ reference).argmax(axis=1)
        chosen = shapes[range(len(shapes)), best]
        reference = chosen.mean(axis=0)
    usual = Counter(best.tolist()).most_common(1)[0][0]
    for summary, flips, own, flip in zip(summaries, shapes, chosen, best, strict=True):
        others = (len(shapes) * reference - own) / (len(shapes) - 1)
        dice = 2 * flips @ others / (own @ own + others @ others)
        if dice[flip] > dice[usual] + _CLEARLY_BETTER_DICE:
            how = _named(_FLIPS[flip] * _FLIPS[usual])
            yield summary.case.name, f"It is mirrored against the other cases, {how}. Check its header's directions."
