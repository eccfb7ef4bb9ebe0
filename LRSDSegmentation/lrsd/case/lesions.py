"""Lesions as the user sees them: candidates and decided ones, numbered and measured, and the signed map."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

import numpy as np
from scipy import ndimage

from lrsd.case.automatic import AutomaticResult, LesionEvidence
from lrsd.case.candidates import LEAST_ML, candidate_regions, on_voxels_of, opened
from lrsd.case.corrections import Corrections
from lrsd.case.edits import Decision, LesionOutline
from lrsd.case.log import EditLog
from lrsd.geometry.regions import intersects, overlap, tight, values_in, volume_ml, without
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Triple, Volume, triple

_SAME_LESION_SHARE = 0.25
"""A candidate with this share of its voxels in decided lesions may be one of them, seen at another threshold."""
_RIND_MM = 3.0
"""Of its rest, only what holds a ball of this radius is offered."""
_SEED_RADIUS_MM = 4.0
_FAINT_HU = 10.0
_GROWTH_REACH_MM = 60.0
_RIM_MM = 2.0


@dataclass(frozen=True, eq=False)
class Lesion:
    id: int
    """Fixed once the lesion is decided. Candidates take the free numbers, the largest first."""
    value: int
    """Its organ's value in the mask."""
    decision: Decision
    region: Volume
    """Boolean, on the scan's voxels, cropped to the lesion."""
    volume_ml: float
    diameter_mm: float
    """The longest within an axial slice."""
    mean_hu: float | None
    """None for a lesion that was painted wholly beyond the stored CT."""
    contrast_hu: float
    """Against healthy evidence: negative if darker."""
    centre: Triple
    """A point within it."""

    @property
    def appearance(self) -> Literal["darker", "brighter"]:
        return "darker" if self.contrast_hu < 0 else "brighter"


def find_lesions(
    automatic: AutomaticResult, corrections: Corrections, organs: tuple[Volume, ...]
) -> tuple[Lesion, ...]:
    """The decided lesions and the present candidates, by number."""
    candidates = []
    for value, (organ, evidence) in enumerate(zip(organs, automatic.lesion_evidence, strict=True), 1):
        for whole in candidate_regions(organ, evidence, corrections.threshold_hu):
            rest = whole
            for decided in corrections.lesions:
                if intersects(decided.region, rest):
                    rest = without(rest, decided.region)
            if LEAST_ML <= volume_ml(rest) < (1 - _SAME_LESION_SHARE) * volume_ml(whole):
                rest = tight(rest.with_array(opened(rest, _RIND_MM)))
            if volume_ml(rest) >= LEAST_ML:
                candidates.append((value, rest))
    candidates.sort(key=lambda candidate: -volume_ml(candidate[1]))

    taken = {decided.id for decided in corrections.lesions}
    free = (number for number in count(1) if number not in taken)
    lesions = [_measured(automatic, next(free), value, "candidate", region) for value, region in candidates]
    for decided in corrections.lesions:
        lesions.append(_measured(automatic, decided.id, decided.value, decided.decision, decided.region))
    return tuple(sorted(lesions, key=lambda lesion: lesion.id))


def unused_numbers(listed: Sequence[Lesion], log: EditLog) -> Iterator[int]:
    """Numbers for new lesions. One that a lesion in the log has had is never given to another."""
    logged = [change.id for change in log.changes if isinstance(change, LesionOutline)]
    return count(max([*logged, *(lesion.id for lesion in listed)], default=0) + 1)


def grown_from(point: Triple, organ: Volume, evidence: LesionEvidence) -> Volume:
    """The lesion around a point, out to half its contrast; a small ball to paint on where there is too little."""
    sparse = evidence.sparse.cropped(evidence.sparse.grid.box(np.array([point]), _GROWTH_REACH_MM))
    distance = np.linalg.norm(sparse.grid.points() - point, axis=-1)
    seed = distance <= max(_SEED_RADIUS_MM, distance.min())
    contrast = float(np.median(sparse.array[distance <= distance.min() + _SEED_RADIUS_MM / 2]))
    region = seed
    if abs(contrast) >= _FAINT_HU:
        inside = resample(organ, sparse.grid, fill=0.0).array > 0.5
        alike = sparse.with_array(inside & (smooth(sparse, 1.0).array / contrast > 0.5))
        numbers, _ = ndimage.label(opened(alike, _SEED_RADIUS_MM * 0.75))
        if (touched := numbers[seed & (numbers > 0)]).size:
            region = ndimage.binary_fill_holes(numbers == np.bincount(touched).argmax())
    return on_voxels_of(organ, sparse.with_array(region))


def draw_sparse(canvas: Volume, organ: Volume, evidence: LesionEvidence) -> None:
    """Write an organ's sparse map into `canvas`. The rim, where voxels mix with the neighbours', is faded out."""
    box = evidence.sparse.grid.box(organ.grid.corners, 3 * _RIM_MM)
    sparse = evidence.sparse.cropped(box)
    depth = smooth(resample(organ, sparse.grid, fill=0.0), np.maximum(_RIM_MM, 0.6 * np.array(sparse.grid.spacing)))
    weight = np.maximum(np.clip((depth.array - 0.8) / 0.18, 0, 1), np.clip(evidence.logits.array[box], 0, 1))
    faded = sparse.with_array(np.clip(sparse.array * weight, -30000, 30000))
    for first in range(0, organ.grid.shape[0], 64):
        rows, columns = (slice(0, size) for size in organ.grid.shape[1:])
        slab = organ.cropped((slice(first, min(first + 64, organ.grid.shape[0])), rows, columns))
        values = np.rint(resample(faded, slab.grid, fill=0.0).array)
        source, target = overlap(slab.grid, canvas.grid)
        np.copyto(canvas.array[target], values[source], where=slab.array[source], casting="unsafe")


def _measured(automatic: AutomaticResult, number: int, value: int, decision: Decision, region: Volume) -> Lesion:
    voxels = np.argwhere(region.array)
    sample = region.grid.points(voxels[:: len(voxels) // 5000 + 1])
    centre = sample[np.linalg.norm(sample - sample.mean(axis=0), axis=1).argmin()]
    hu = values_in(automatic.ct, region)
    mean_hu = float(hu.mean(dtype=float)) if hu.size else None
    healthy = float(automatic.fits[value - 1].healthy.at(sample).mean())
    contrast = 0.0 if mean_hu is None else mean_hu - healthy
    diameter = longest_axial_diameter(region)
    return Lesion(number, value, decision, region, volume_ml(region), diameter, mean_hu, contrast, triple(centre))


def longest_axial_diameter(region: Volume) -> float:
    """The widest of 60 caliper measurements in each of the slices that lie closest to axial."""
    spacing = np.array(region.grid.spacing[::-1])
    axis = int(np.abs(region.grid.steps[:, 2] / spacing).argmax())
    slices, in_plane = np.moveaxis(region.array, axis, 0), np.delete(spacing, axis)
    plane, row = np.nonzero(slices.any(axis=2))
    rows = slices[plane, row]
    ends = np.stack([rows.argmax(axis=1), rows.shape[1] - 1 - rows[:, ::-1].argmax(axis=1)])
    angles = np.linspace(0, np.pi, 60, endpoint=False)
    along = (row * in_plane[0])[:, None] * np.sin(angles) + (ends * in_plane[1])[..., None] * np.cos(angles)
    starts = np.flatnonzero(np.diff(plane, prepend=-1))
    widths = np.maximum.reduceat(along.max(axis=0), starts) - np.minimum.reduceat(along.min(axis=0), starts)
    # The outermost voxel centres lie a quarter of a voxel within the outline, on average.
    return float(widths.max() + in_plane.mean() / 2)
