"""The automatic result, which no edit changes: the CT around the organs, their fits and their first mask."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter

import numpy as np

from lrsd.errors import OrganNotFoundError
from lrsd.geometry.masks import cavities, main_components
from lrsd.geometry.regions import bounds, hull, intersects, overlap, reframe, stamp, tight, without
from lrsd.geometry.resampling import region_above
from lrsd.geometry.volume import Grid, Triple, Volume
from lrsd.io.scan import Scan, fingerprint
from lrsd.pipeline.fit import CROP_MARGIN_MM, Fit, Verdict
from lrsd.pipeline.refinement import border_score

_REFINEMENT_REACH_MM = 8.0
"""The refinement moves a border by less than this."""
_MOST_SHARED = 0.1
"""Two fits that both claim more than this share of the smaller one have found the same organ."""
_SHARED_REASON = (
    "It overlaps the other organ's fit, so the split between them is a guess. One may be removed or collapsed."
)


@dataclass(frozen=True, eq=False)
class NumberedCandidate:
    id: int
    value: int
    """Its organ's value in the mask."""
    region: Volume
    confidence: float


@dataclass(frozen=True, eq=False)
class AutomaticResult:
    ct: Volume
    """The scan's own voxels, around the organs."""
    scan_grid: Grid
    fingerprint: str
    notes: tuple[str, ...]
    fits: tuple[Fit, ...]
    mask: Volume
    """The mask before any edit: 1 for the first fit's organ, 2 for the second's."""
    refinement_seconds: float
    is_given: bool = False
    """The user gave `mask`, and the fits follow it."""

    @classmethod
    def of(
        cls, scan: Scan, fits: Sequence[Fit], points: Sequence[Triple] = (), *, given: Volume | None = None
    ) -> "AutomaticResult":
        """Refine the fits on the scan's voxels, unless the mask is `given`. The crop also reaches `points`."""
        started = perf_counter()
        grid = scan.volume.grid
        mask, confused = _first_mask(scan.volume, fits) if given is None else (given, set())
        fits = [_doubtful(fit) if number in confused else fit for number, fit in enumerate(fits)]
        extent = np.vstack([_extent(mask), *points, *(fit.landmarks for fit in fits)])
        masses = [candidate.score.grid for fit in fits for candidate in fit.candidates]
        ct = reframe(scan.volume, hull(grid, [grid.cropped(grid.box(extent, CROP_MARGIN_MM)), *masses]))
        seconds = perf_counter() - started
        return cls(ct, grid, fingerprint(scan.volume), scan.notes, tuple(fits), mask, seconds, given is not None)

    @property
    def verdict(self) -> Verdict:
        """The verdict on the worst organ, with the reasons of all."""
        if len(self.fits) == 1:
            return self.fits[0].verdict
        return Verdict(
            "good" if all(fit.verdict.level == "good" for fit in self.fits) else "doubtful",
            tuple(f"{fit.organ.title}: {reason}" for fit in self.fits for reason in fit.verdict.reasons),
            any(fit.verdict.incomplete for fit in self.fits),
        )

    @cached_property
    def candidates(self) -> tuple[NumberedCandidate, ...]:
        """The fits' candidates on the scan's voxels, numbered from the largest. No two share a voxel."""
        found: list[tuple[int, Volume, float]] = []
        for value, fit in enumerate(self.fits, 1):
            for candidate in fit.candidates:
                region = region_above(candidate.score, 0.0, self.ct.grid)
                owner = reframe(self.mask, region.grid).array
                region.array[(owner != value) & ((owner != 0) | (not candidate.beyond_border))] = False
                for _, other, _ in found:
                    if intersects(other, region):
                        region = without(region, other)
                if region.array.any():
                    found.append((value, tight(region), candidate.confidence))
        found.sort(key=lambda each: -np.count_nonzero(each[1].array))
        return tuple(NumberedCandidate(number, *each) for number, each in enumerate(found, 1))


def _extent(region: Volume) -> np.ndarray:
    return region.grid.cropped(bounds(region.array)).corners


def _doubtful(fit: Fit) -> Fit:
    reasons = tuple(dict.fromkeys([*fit.verdict.reasons, _SHARED_REASON]))
    return replace(fit, verdict=replace(fit.verdict, level="doubtful", reasons=reasons))


def _first_mask(scan: Volume, fits: Sequence[Fit]) -> tuple[Volume, set[int]]:
    """The mask, and the numbers of the fits that claim much the same voxels as another."""
    organs = []
    for fit in fits:
        inside = fit.logits.with_array(fit.logits.array > 0)
        near = scan.cropped(scan.grid.box(_extent(inside), _REFINEMENT_REACH_MM))
        organs.append(near.with_array(border_score(fit.logits, near, fit.organ).array > 0))
    sizes = [np.count_nonzero(organ.array) for organ in organs]
    confused = set()
    for first in range(len(fits)):
        for second in range(first):
            shared = _share(organs[first], fits[first], organs[second], fits[second])
            if shared > _MOST_SHARED * min(sizes[first], sizes[second]):
                confused |= {first, second}

    grid = hull(scan.grid, [organ.grid for organ in organs])
    mask = Volume(np.zeros(grid.shape, np.uint8), grid)
    # Padding, like the scan's edge, can cut an organ in two.
    marked = [organ if fit.verdict.incomplete else None for fit, organ in zip(fits, organs, strict=True)]
    bodies = [main_components(organ, scan.grid, marked=each) for organ, each in zip(organs, marked, strict=True)]
    for value, (fit, organ) in enumerate(zip(fits, bodies, strict=True), 1):
        if not organ.array.any():
            raise OrganNotFoundError(f"The {fit.organ.title.lower()} was not found. Check that the scan shows it.")
        stamp(mask, cavities(organ), value)
    for value, organ in enumerate(bodies, 1):
        stamp(mask, organ, value)
    return tight(mask), confused


def _share(one: Volume, one_fit: Fit, other: Volume, other_fit: Fit) -> int:
    """Leave each voxel that two organs claim to the one with the higher logit, and count those voxels."""
    in_one, in_other = overlap(one.grid, other.grid)
    both = np.nonzero(one.array[in_one] & other.array[in_other])
    points = one.grid.cropped(in_one).points(np.transpose(both))
    wins = one_fit.logits.at(points) > other_fit.logits.at(points)
    one.array[in_one][both] = wins
    other.array[in_other][both] = ~wins
    return len(points)
