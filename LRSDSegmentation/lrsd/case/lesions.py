"""Lesions as the user sees them: candidates and decided ones, numbered and measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal

import numpy as np

from lrsd.case.automatic import AutomaticResult
from lrsd.case.corrections import Corrections
from lrsd.case.edits import Decision, LesionOutline
from lrsd.case.log import EditLog
from lrsd.geometry.calipers import Calipers, axial_calipers
from lrsd.geometry.masks import opened
from lrsd.geometry.regions import intersects, reframe, tight, values_in, volume_ml, without
from lrsd.geometry.volume import Triple, Volume, triple

SAME_LESION_SHARE = 0.25
"""A candidate with this share of its voxels in decided lesions may be one of them, as the user has outlined it."""
_RIND_MM = 3.0
"""Of its rest, only what holds a ball of this radius is offered."""
_LEAST_REST_ML = 0.25


@dataclass(frozen=True, eq=False)
class Lesion:
    id: int
    """Candidates are numbered from the largest, and keep their numbers through every edit."""
    value: int
    """Its organ's value in the mask."""
    decision: Decision
    region: Volume
    """Boolean, on the scan's voxels, cropped to the lesion."""
    volume_ml: float
    calipers: Calipers
    """Those of its outline, unless the user has moved them."""
    mean_hu: float | None
    """None for a lesion that was painted wholly beyond the stored CT."""
    contrast_hu: float
    """Against healthy tissue: negative if darker."""
    centre: Triple
    """A point within it."""
    confidence: float | None
    """The lesion predictor's, from 0 to 1. None for a lesion that the user added."""
    outside_ml: float
    """How much of it lies outside the organ's mask. Accepting it adds that to the organ."""
    is_target: bool = False

    @property
    def diameter_mm(self) -> float:
        """The longest within an axial slice."""
        return self.calipers.long.length_mm

    @property
    def short_axis_mm(self) -> float:
        return self.calipers.short.length_mm

    @property
    def is_outside(self) -> bool:
        """Whether so much lies beyond the organ's border that accepting it changes the outline."""
        return self.outside_ml > 0.2 * self.volume_ml

    @property
    def appearance(self) -> Literal["darker", "brighter"]:
        return "darker" if self.contrast_hu < 0 else "brighter"


def find_lesions(
    automatic: AutomaticResult, corrections: Corrections, organs: tuple[Volume, ...]
) -> tuple[Lesion, ...]:
    """The decided lesions and the present candidates, by number."""
    found = {candidate.id: candidate for candidate in automatic.candidates}
    moved = {each.id: each.calipers for each in corrections.calipers}
    lesions = []
    for decided in corrections.lesions:
        origin = found.get(decided.id)
        confidence = origin.confidence if origin and intersects(origin.region, decided.region) else None
        lesion = _measured(automatic, organs, decided, confidence)
        calipers = moved.get(lesion.id) or lesion.calipers
        lesions.append(replace(lesion, calipers=calipers, is_target=lesion.id in corrections.targets))
    for candidate in found.values():
        if (region := _undecided_part(candidate.region, candidate.value, automatic, corrections, organs)) is not None:
            number = next(
                number for number in count(candidate.id, len(found)) if number not in corrections.used_numbers
            )
            outline = LesionOutline(number, candidate.value, "candidate", region)
            lesions.append(_measured(automatic, organs, outline, candidate.confidence))
    return tuple(sorted(lesions, key=lambda lesion: lesion.id))


def _undecided_part(
    whole: Volume, value: int, automatic: AutomaticResult, corrections: Corrections, organs: tuple[Volume, ...]
) -> Volume | None:
    """A candidate without what the user has erased, excluded or given to a decided lesion, if enough is left."""
    was_organ = reframe(automatic.mask, whole.grid).array == value
    kept = whole.with_array(whole.array & (reframe(organs[value - 1], whole.grid).array | ~was_organ))
    rest = kept
    erased = [paint.region for paint in corrections.paint if paint.value != value]
    for taken in (
        *(part.region for part in corrections.lesions),
        *(part.region for part in corrections.exclusions),
        *(erased if not was_organ[whole.array].all() else ()),
    ):
        if intersects(taken, rest):
            rest = without(rest, taken)
    if volume_ml(rest) == volume_ml(whole):
        return whole
    if volume_ml(rest) < (1 - SAME_LESION_SHARE) * volume_ml(kept):
        rest = rest.with_array(opened(rest, _RIND_MM))
    return tight(rest) if volume_ml(rest) >= min(_LEAST_REST_ML, volume_ml(whole) / 2) else None


def unused_numbers(automatic: AutomaticResult, listed: Sequence[Lesion], log: EditLog) -> Iterator[int]:
    """Numbers for new lesions. One that a candidate, or a lesion in the log, has had is never given to another."""
    logged = [change.id for change in log.changes if isinstance(change, LesionOutline)]
    return count(max([len(automatic.candidates), *logged, *(lesion.id for lesion in listed)]) + 1)


def _measured(
    automatic: AutomaticResult, organs: tuple[Volume, ...], outline: LesionOutline, confidence: float | None
) -> Lesion:
    region, value = outline.region, outline.value
    voxels = np.argwhere(region.array)
    sample = region.grid.points(voxels[:: len(voxels) // 5000 + 1])
    centre = sample[np.linalg.norm(sample - sample.mean(axis=0), axis=1).argmin()]
    hu = values_in(automatic.ct, region)
    mean_hu = float(hu.mean(dtype=float)) if hu.size else None
    healthy = float(automatic.fits[value - 1].healthy.at(sample).mean())
    contrast = 0.0 if mean_hu is None else mean_hu - healthy
    return Lesion(
        id=outline.id,
        value=value,
        decision=outline.decision,
        region=region,
        volume_ml=volume_ml(region),
        calipers=axial_calipers(region),
        mean_hu=mean_hu,
        contrast_hu=contrast,
        centre=triple(centre),
        confidence=confidence,
        outside_ml=int(len(voxels) - np.count_nonzero(values_in(organs[value - 1], region))) * region.grid.voxel_ml,
    )
