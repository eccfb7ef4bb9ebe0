"""A liver's Couinaud segments and its remnant. They follow from the present planes, mask and lesions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrsd.case.couinaud.anatomy import CODES, NUMERALS, SEGMENTS, segment_labels
from lrsd.case.couinaud.margins import Fate, Transection
from lrsd.case.couinaud.plan import LiverPlan
from lrsd.case.lesions import Lesion
from lrsd.case.structures import Colour, Structure, Terminology, anatomical, free_id
from lrsd.geometry.regions import stamp, tight, values_in, volume_ml, without
from lrsd.geometry.volume import Grid, Volume
from lrsd.organs import LIVER, Organ

_COLOURS = (
    *((235, 235, 235), (230, 85, 85), (245, 160, 70), (190, 160, 60)),
    *((60, 170, 150), (110, 205, 240), (85, 115, 230), (205, 115, 220)),
)
_REMNANT_COLOUR = (255, 150, 190)


@dataclass(frozen=True)
class SegmentVolume:
    number: int
    volume_ml: float
    tumour_free_ml: float
    percent: float
    """Of the tumour-free liver."""


@dataclass(frozen=True)
class Remnant:
    volume_ml: float
    """Without the accepted lesions that it holds."""
    percent: float
    """Of the tumour-free liver."""
    resected_ml: float
    """With its lesions."""


@dataclass(frozen=True)
class LesionPlace:
    """Where an accepted lesion or a candidate lies."""

    id: int
    segments: tuple[int, ...]
    """All that it reaches, by its share in them: the first is the lesion's segment."""
    percents: tuple[float, ...]
    fate: Fate | None
    """None without a resection."""
    margin_mm: float | None
    """From its surface to the cut: 0 if that passes through it, and None if it stays or nothing is cut."""


def is_liver(organ: Organ) -> bool:
    return organ.code == LIVER.code or organ.name.casefold() == LIVER.name


@dataclass(frozen=True, eq=False)
class LiverSegments:
    """The tumour-free liver is the mask without the accepted lesions."""

    plan: LiverPlan
    liver: Structure
    lesions: tuple[Lesion, ...]
    """The liver's accepted lesions and candidates."""
    lattice: Grid

    @cached_property
    def confirmed(self) -> bool:
        """Whether the user has confirmed these planes on this outline. If not, every figure is an estimate."""
        return bool(self.plan.confirmation) and self.plan.confirmation == self.plan.digest(
            self.liver.region, self.lattice
        )

    @cached_property
    def labels(self) -> Volume:
        """1 to 8 within the liver, lesions included."""
        liver = self.liver.region
        return liver.with_array(segment_labels(self.plan.planes, liver.grid) * liver.array)

    @cached_property
    def volumes(self) -> tuple[SegmentVolume, ...]:
        sizes = np.array([np.count_nonzero(region.array) for region in self._regions])
        free = sizes.copy()
        for lesion in self._accepted:
            free -= _counts(values_in(self.labels, lesion.region))
        voxel_ml, percents = self.lattice.voxel_ml, 100 * free / max(free.sum(), 1)
        columns = (sizes * voxel_ml).tolist(), (free * voxel_ml).tolist(), percents.tolist()
        return tuple(map(SegmentVolume, SEGMENTS, *columns))

    @property
    def tumour_free_ml(self) -> float:
        return sum(each.tumour_free_ml for each in self.volumes)

    @cached_property
    def remnant(self) -> Remnant | None:
        """None without a resection."""
        if not self.plan.has_resection:
            return None
        left, whole = volume_ml(self._remnant_region), self.tumour_free_ml
        return Remnant(left, 100 * left / whole if whole else 0.0, volume_ml(self._resected))

    @cached_property
    def lesion_places(self) -> tuple[LesionPlace, ...]:
        transection = Transection(self.liver.region, self._resected) if self.plan.has_resection else None
        places = []
        for lesion in self.lesions:
            # From the planes and not the labels, since a candidate may lie beyond the liver's mask.
            region = lesion.region
            segments = segment_labels(self.plan.planes, region.grid)
            counts = _counts(segments[region.array])
            order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            removed = self.plan.removes(region.grid, segments)
            fate, margin = (None, None) if transection is None else transection.margin(region, removed)
            percents = tuple((100 * counts[order] / counts.sum()).tolist())
            places.append(LesionPlace(lesion.id, tuple((order + 1).tolist()), percents, fate, margin))
        return tuple(places)

    def structures(self, others: Sequence[Structure]) -> list[Structure]:
        """The eight segments and the remnant, under ids that none of the `others` has."""

        def derived(stem: str, name: str, colour: Colour, codes: Terminology | None, region: Volume) -> Structure:
            # In the name, so that the mark reaches every file and program that the structure does.
            name += "" if self.confirmed else " (estimate)"
            return Structure(free_id(stem, others), "derived", name, colour, codes, region, self.liver.id)

        found = [
            derived(f"couinaud-{number}", f"Segment {NUMERALS[number]}", colour, anatomical(CODES[number]), region)
            for number, colour, region in zip(SEGMENTS, _COLOURS, self._regions, strict=True)
        ]
        if self.plan.has_resection:
            found.append(derived("remnant", "Remnant", _REMNANT_COLOUR, None, self._remnant_region))
        return found

    @property
    def _accepted(self) -> list[Lesion]:
        return [lesion for lesion in self.lesions if lesion.decision == "accepted"]

    @cached_property
    def _regions(self) -> list[Volume]:
        return [tight(self.labels.with_array(self.labels.array == number)) for number in SEGMENTS]

    @cached_property
    def _resected(self) -> Volume:
        liver = self.liver.region
        return liver.with_array(self.plan.removes(liver.grid, self.labels.array) & liver.array)

    @cached_property
    def _remnant_region(self) -> Volume:
        remnant = without(self.liver.region, self._resected)
        for lesion in self._accepted:
            stamp(remnant, lesion.region, False)
        return tight(remnant)


def _counts(segments: np.ndarray) -> np.ndarray:
    return np.bincount(segments, minlength=len(SEGMENTS) + 1)[1:]
