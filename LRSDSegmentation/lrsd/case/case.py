"""One scan's result, as the panel, the command line and Python all work on it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from lrsd.case.automatic import AutomaticResult
from lrsd.case.edits import DecidedLesion, Edits, Paint, Status, edited_mask, with_points
from lrsd.case.lesions import Decision, Lesion, draw_sparse, find_lesions, grown_from
from lrsd.case.measurements import Measurement, measure
from lrsd.case.surface import Spot, Surface, build_surface, doubtful_spots
from lrsd.case.validity import check_state
from lrsd.errors import ResultError
from lrsd.geometry.regions import bounds, hull, nearest_voxel, offset, reframe, stamp, tight, union, values_in, without
from lrsd.geometry.volume import Grid, Triple, Volume, triple
from lrsd.io.scan import Scan
from lrsd.pipeline.fit import CROP_MARGIN_MM, Fit, Verdict


@dataclass(frozen=True, eq=False)
class Case:
    """Immutable: each `with_` method gives a new case, or this one if nothing changes, or raises a ResultError.

    An edit withdraws approval. Points are LPS millimetres. Volumes lie on a window of the scan's own voxels.

    >>> case = case.with_points([*case.points, (-71.5, 12.0, 140.5)]).with_status("approved")  # doctest: +SKIP
    """

    basis: AutomaticResult
    edits: Edits

    def __post_init__(self) -> None:
        check_state(self.basis, self.edits)

    def __repr__(self) -> str:
        organs = ", ".join(fit.organ.name for fit in self.fits)
        return f"<Case {self.label!r}: {organs}; {self.verdict.level}, {self.status}, {len(self.points)} point(s)>"

    @classmethod
    def of(cls, scan: Scan, fits: Sequence[Fit], label: str) -> "Case":
        return cls(AutomaticResult.of(scan, fits), Edits(label))

    @property
    def label(self) -> str:
        return self.edits.label

    @property
    def status(self) -> Status:
        return self.edits.status

    @property
    def points(self) -> tuple[Triple, ...]:
        return self.edits.points

    @property
    def threshold_hu(self) -> float:
        return self.edits.threshold_hu

    @property
    def fits(self) -> tuple[Fit, ...]:
        return self.basis.fits

    @property
    def ct(self) -> Volume:
        return self.basis.ct

    @property
    def scan_grid(self) -> Grid:
        return self.basis.scan_grid

    @property
    def fingerprint(self) -> str:
        return self.basis.fingerprint

    @property
    def notes(self) -> tuple[str, ...]:
        return self.basis.notes

    @property
    def verdict(self) -> Verdict:
        """The verdict on the automatic result, which is that on its worst organ."""
        if len(self.fits) == 1:
            return self.fits[0].verdict
        return Verdict(
            "good" if all(fit.verdict.level == "good" for fit in self.fits) else "doubtful",
            tuple(f"{fit.organ.title}: {reason}" for fit in self.fits for reason in fit.verdict.reasons),
            any(fit.verdict.incomplete for fit in self.fits),
        )

    def mask(self) -> Volume:
        """Read-only uint8, lesions included: 1 for the first fit's organ, 2 for the second's."""
        return self._mask

    def organ_masks(self) -> tuple[Volume, ...]:
        """Each fit's part of `mask()`, as booleans cropped to its voxels."""
        return self._organs

    def lesions(self) -> tuple[Lesion, ...]:
        """Candidates, accepted and rejected lesions, by number."""
        return self._lesions

    def lesion_labels(self) -> Volume:
        """Each lesion's number in its voxels. Rejected ones are left out."""
        shown = [lesion for lesion in self._lesions if lesion.decision != "rejected"]
        dtype = np.min_scalar_type(max((lesion.id for lesion in shown), default=0))
        labels = Volume(np.zeros(self._mask.grid.shape, dtype), self._mask.grid)
        for lesion in shown:
            stamp(labels, lesion.region, lesion.id)
        return labels

    def lesion_map(self) -> Volume:
        """The sparse map as int16 HU on the grid of `ct`: negative where darker than healthy tissue, 0 outside."""
        sparse = self.ct.with_array(np.zeros(self.ct.grid.shape, np.int16))
        for organ, tissue in zip(self._organs, self.basis.tissues, strict=True):
            draw_sparse(sparse, organ, tissue)
        return sparse

    def corrected_image(self) -> Volume:
        """`ct` without the sparse map: the organ as it would look if it were healthy."""
        return self.ct.with_array(self.ct.array - self.lesion_map().array)

    def surface(self) -> Surface:
        return self._surface

    def doubtful_spots(self) -> tuple[Spot, ...]:
        """Where to check the border, the most doubtful first. Border points settle their surroundings."""
        return doubtful_spots(self._surface)

    def measurements(self) -> tuple[Measurement, ...]:
        """One for each organ."""
        return measure(self.basis, self._organs, self._lesions)

    def on_scan_grid(self, volume: Volume) -> Volume:
        """One of this case's volumes on the whole scan, with zeros around it."""
        return reframe(volume, self.scan_grid)

    def with_points(self, points: Iterable[ArrayLike]) -> "Case":
        """Make the border pass through these points: the whole list, so that one can be added, moved or removed."""
        # A point that has been through a scene's transforms comes back with other last digits.
        wanted = tuple(
            next((old for old in self.points if math.dist(old, new) < 1e-3), new)
            for new in map(self._checked_point, points)
        )
        if wanted == self.points:
            return self
        case = self._edited(with_points(self.basis, self.edits, wanted))
        for click in case.edits.clicks:
            if click.point not in self.points and not click.is_met(case._mask):
                raise ResultError(
                    f"The border cannot be moved to {_text(click.point)} without undoing painted work, an accepted "
                    "lesion or another point. Change that first, or paint the border here."
                )
        return case

    def with_painted(self, mask: Volume) -> "Case":
        """Take `mask` as the user's own: where it differs from `mask()`, it stands through all later clicks and fits.

        It holds the values of `mask()`, on any grid, and counts as zero beyond that. A decided lesion loses the voxels
        that are taken from its organ, and goes with the last of them.
        """
        drawn = self._on_lattice(mask)
        if not np.isin(np.unique(drawn.array), range(len(self.fits) + 1)).all():
            meanings = ", ".join(f"{value} ({fit.organ.title})" for value, fit in enumerate(self.fits, 1))
            raise ResultError(f"An edited mask may hold only 0 (background), {meanings}. Remove its other values.")
        grid = hull(self.scan_grid, [drawn.grid, *(organ.grid for organ in self._organs)])
        drawn = reframe(drawn, grid)
        changed = tight(drawn.with_array(drawn.array != reframe(self._mask, grid).array))
        if not changed.array.any():
            return self
        values = reframe(drawn, changed.grid).array
        paint = []
        for value in range(len(self.fits) + 1):
            earlier = [without(old.region, changed) for old in self.edits.paint if old.value == value]
            region = union(self.scan_grid, [*earlier, tight(changed.with_array(changed.array & (values == value)))])
            if region.array.any():
                paint.append(Paint(value, region))
        lesions = []
        for lesion in self.edits.lesions:
            region = without(lesion.region, changed.with_array(changed.array & (values != lesion.value)))
            if region.array.any():
                lesions.append(replace(lesion, region=region))
        return self._edited(replace(self.edits, paint=tuple(paint), lesions=tuple(lesions)))

    def with_threshold(self, hu: float) -> "Case":
        """Offer only voxels that differ from healthy tissue by this much. Decided lesions stay as they are."""
        if not 0 <= hu < np.inf:
            raise ResultError(f"The lesion threshold must be 0 HU or more, not {hu}.")
        if hu == self.threshold_hu:
            return self
        return self._edited(replace(self.edits, threshold_hu=float(hu)), keep=("_mask", "_organs", "_surface"))

    def with_lesion_decision(self, lesion_id: int, decision: Decision) -> "Case":
        """Accept or reject a lesion, which fixes its voxels, or hand it back to the threshold as a "candidate"."""
        _check_choice("decision", decision, get_args(Decision))
        lesion = self._lesion(lesion_id)
        if decision == lesion.decision:
            return self
        decided = DecidedLesion(lesion.id, lesion.value, decision == "accepted", lesion.region)
        return self._with_lesion(lesion.id, None if decision == "candidate" else decided)

    def with_lesion_at(self, point: ArrayLike) -> "Case":
        """Accept the lesion at a point of the organ, growing a new one if none is listed there."""
        place = self._checked_point(point)
        voxel = Volume(np.ones((1, 1, 1), bool), self.ct.grid.cropped(nearest_voxel(self.ct.grid, place)))
        for lesion in self._lesions:
            if values_in(lesion.region, voxel).any():
                return self.with_lesion_decision(lesion.id, "accepted")
        value = int(values_in(self._mask, voxel)[0])
        if not value:
            raise ResultError("That point is outside the organ. Correct the border to take the lesion in, then add it.")
        region = union(
            self.scan_grid, [voxel, grown_from(place, self._organs[value - 1], self.basis.tissues[value - 1])]
        )
        for decided in self.edits.lesions:
            region = without(region, decided.region)
        number = max((lesion.id for lesion in self._lesions), default=0) + 1
        return self._with_lesion(number, DecidedLesion(number, value, True, region))

    def with_lesion_painted(self, lesion_id: int, mask: Volume) -> "Case":
        """Accept a lesion as the non-zero voxels of `mask`. The organ grows to hold them; with none, it is rejected."""
        lesion = self._lesion(lesion_id)
        region = self._on_lattice(mask.with_array(mask.array != 0))
        if not region.array.any():
            return self.with_lesion_decision(lesion.id, "rejected")
        gained = without(region, lesion.region)
        if not gained.array.any() and not without(lesion.region, region).array.any():
            return self.with_lesion_decision(lesion.id, "accepted")
        paint = [
            replace(old, region=without(old.region, gained)) if old.value != lesion.value else old
            for old in self.edits.paint
        ]
        # A voxel belongs to one lesion, or the burden would count it twice.
        others = [replace(other, region=without(other.region, region)) for other in self.edits.lesions]
        edits = replace(
            self.edits,
            paint=tuple(part for part in paint if part.region.array.any()),
            lesions=tuple(other for other in others if other.region.array.any()),
        )
        return self._edited(edits)._with_lesion(lesion.id, DecidedLesion(lesion.id, lesion.value, True, region))

    def with_lesions_painted(self, masks: Mapping[int, Volume]) -> "Case":
        """`with_lesion_painted` for decided lesions, by number. One that an earlier one has swallowed stays gone."""
        case = self
        for lesion_id, mask in masks.items():
            if any(lesion.id == lesion_id for lesion in case.edits.lesions):
                case = case.with_lesion_painted(lesion_id, mask)
        return case

    def with_fits(self, scan: Scan, fits: Sequence[Fit]) -> "Case":
        """Other fits of the same organs to the same scan, as after a further step. Every edit is kept."""
        basis = AutomaticResult.of(scan, fits, self.points)
        if basis.fingerprint != self.fingerprint or offset(basis.scan_grid, self.scan_grid) is None:
            raise ResultError("This result was made from another scan. Segment this one anew.")
        if [fit.organ.name for fit in fits] != [fit.organ.name for fit in self.fits]:
            raise ResultError("This result is of another organ. Segment this one anew.")
        return Case(basis, _unapproved(with_points(basis, replace(self.edits, clicks=()), self.points)))

    def with_status(self, status: Status) -> "Case":
        _check_choice("status", status, get_args(Status))
        return self if status == self.status else self._with(replace(self.edits, status=status), _DERIVED)

    def with_label(self, label: str) -> "Case":
        """Rename the case. Approval stands."""
        return self if label == self.label else self._with(replace(self.edits, label=label), _DERIVED)

    @cached_property
    def _mask(self) -> Volume:
        mask = edited_mask(self.basis, self.edits)
        mask.array.flags.writeable = False
        return mask

    @cached_property
    def _organs(self) -> tuple[Volume, ...]:
        near = self._mask.cropped(bounds(self._mask.array))
        return tuple(tight(near.with_array(near.array == value)) for value in range(1, len(self.fits) + 1))

    @cached_property
    def _lesions(self) -> tuple[Lesion, ...]:
        return find_lesions(self.basis, self.edits, self._organs)

    @cached_property
    def _surface(self) -> Surface:
        return build_surface(
            self._organs, self.fits, [click for click in self.edits.clicks if click.is_met(self._mask)]
        )

    def _with(self, edits: Edits, keep: Iterable[str]) -> "Case":
        """A case with other edits, which takes over the derived values that they leave as they are."""
        case = Case(self.basis, edits)
        vars(case).update({name: vars(self)[name] for name in keep if name in vars(self)})
        return case

    def _edited(self, edits: Edits, keep: Iterable[str] = ()) -> "Case":
        return self._with(_unapproved(edits), keep)

    def _with_lesion(self, lesion_id: int, decided: DecidedLesion | None) -> "Case":
        others = tuple(other for other in self.edits.lesions if other.id != lesion_id)
        return self._edited(replace(self.edits, lesions=others if decided is None else (*others, decided)))

    def _lesion(self, lesion_id: int) -> Lesion:
        for lesion in self._lesions:
            if lesion.id == lesion_id:
                return lesion
        raise ResultError(f"There is no lesion number {lesion_id}.")

    def _on_lattice(self, volume: Volume) -> Volume:
        """The non-zero part of a volume, on the scan's voxels."""
        drawn = volume.cropped(bounds(volume.array))
        return tight(reframe(drawn, hull(self.scan_grid, [drawn.grid], max(drawn.grid.spacing))))

    def _checked_point(self, point: ArrayLike) -> Triple:
        place = np.asarray(point, float)
        if place.shape != (3,) or not np.isfinite(place).all():
            raise ResultError(f"A point is three finite numbers, X, Y and Z in LPS millimetres, not {point!r}.")
        if not self.ct.grid.contains(place):
            where = (
                f"more than {CROP_MARGIN_MM:.0f} mm from the organ"
                if self.scan_grid.contains(place)
                else "outside the scan"
            )
            raise ResultError(
                f"The point {_text(triple(place))} lies {where}. Place it on the organ's border, or paint what is "
                "missing. Typed points are LPS millimetres: Slicer shows RAS, so change the signs of X and Y."
            )
        return triple(place)


_DERIVED = ("_mask", "_organs", "_lesions", "_surface")


def _unapproved(edits: Edits) -> Edits:
    return replace(edits, status="unreviewed") if edits.status == "approved" else edits


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ResultError(f"A {name} is one of {', '.join(choices)}, not {value!r}.")


def _text(point: Triple) -> str:
    return "({:.1f}, {:.1f}, {:.1f})".format(*point)
