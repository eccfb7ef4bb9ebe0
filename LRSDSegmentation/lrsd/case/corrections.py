"""What a run of edits adds up to, and the mask that follows from it."""

from dataclasses import dataclass, replace
from typing import TypeVar, assert_never

from lrsd.case.automatic import AutomaticResult
from lrsd.case.couinaud.plan import NO_PLAN, LiverPlan
from lrsd.case.edits import (
    BorderPoints,
    Change,
    Click,
    Edit,
    Label,
    LesionCalipers,
    LesionExclusion,
    LesionOutline,
    LesionRemoval,
    LesionTarget,
    Paint,
    Reshape,
    Review,
    Status,
    StructureRemoval,
    Threshold,
    apply_move,
)
from lrsd.case.structures import Structure
from lrsd.geometry.regions import hull, intersects, reframe, same_region, stamp, without
from lrsd.geometry.volume import Grid, Triple, Volume

_Part = TypeVar("_Part", Paint, LesionOutline, LesionExclusion)
_UNREVIEWED = Review("unreviewed")


@dataclass(frozen=True, eq=False)
class Corrections:
    label: str
    threshold_hu: float | None = None
    """None until the user sets one."""
    review: Review = _UNREVIEWED
    points: tuple[Triple, ...] = ()
    """In the user's order."""
    moves: tuple[Click | Reshape, ...] = ()
    """The moves of the organs' borders, in the order in which they change the mask."""
    paint: tuple[Paint, ...] = ()
    """The oldest first."""
    lesions: tuple[LesionOutline, ...] = ()
    used_numbers: frozenset[int] = frozenset()
    """Those of `lesions`, and of lesions that were since merged or erased. No candidate takes one of them."""
    exclusions: tuple[LesionExclusion, ...] = ()
    calipers: tuple[LesionCalipers, ...] = ()
    """Those that the user has moved."""
    targets: frozenset[int] = frozenset()
    liver_plan: LiverPlan = NO_PLAN
    structures: tuple[Structure, ...] = ()
    """Those that are neither organ nor lesion."""

    @property
    def clicks(self) -> tuple[Click, ...]:
        return tuple(move for move in self.moves if isinstance(move, Click))

    @property
    def reshapes(self) -> tuple[Reshape, ...]:
        return tuple(move for move in self.moves if isinstance(move, Reshape))

    @property
    def status(self) -> Status:
        return self.review.status

    @property
    def accepted(self) -> tuple[LesionOutline, ...]:
        return tuple(lesion for lesion in self.lesions if lesion.decision == "accepted")

    @property
    def overlay(self) -> tuple[Paint | LesionOutline, ...]:
        """What lies over the automatic result and all moves. An accepted lesion is always part of its organ."""
        return *self.paint, *self.accepted

    def mask_grid(self, automatic: AutomaticResult) -> Grid:
        """The stored CT's grid, grown to hold what was added beyond it."""
        grids = [automatic.ct.grid, *(part.region.grid for part in self.overlay if part.value)]
        return hull(automatic.scan_grid, [*grids, *(move.added.grid for move in self.reshapes)])

    def organs_grid(self, automatic: AutomaticResult) -> Grid:
        """A box that holds the organs. It is several times smaller than `mask_grid`."""
        added = [*(move.added for move in self.moves), *(part.region for part in self.overlay if part.value)]
        return hull(automatic.scan_grid, [automatic.mask.grid, *(each.grid for each in added if each.array.any())])

    def mask(self, automatic: AutomaticResult, grid: Grid) -> Volume:
        mask = reframe(automatic.mask, grid)
        for move in self.moves:
            apply_move(move, mask)
        self.lay_over(mask)
        return mask

    def lay_over(self, mask: Volume) -> None:
        for part in self.overlay:
            stamp(mask, part.region, part.value)

    def after(self, edit: Edit) -> "Corrections":
        corrections = self
        for change in edit.changes:
            corrections = corrections._changed(change)
            # Here, so that no tool can forget it.
            if corrections.status == "approved" and not isinstance(change, Review | Label):
                corrections = replace(corrections, review=_UNREVIEWED)
        return (
            corrections._without_stale_marks(self, edit) if corrections.calipers or corrections.targets else corrections
        )

    def _without_stale_marks(self, before: "Corrections", edit: Edit) -> "Corrections":
        """Moved calipers go when their outline changes. A target that is merged hands its mark to the whole."""
        old, new = ({lesion.id: lesion.region for lesion in each.accepted} for each in (before, self))
        calipers = tuple(
            each
            for each in self.calipers
            if each.id in new
            and (any(each is change for change in edit.changes) or same_region(old[each.id], new[each.id]))
        )
        lost = [old[number] for number in self.targets - new.keys() if number in old]
        heirs = {number for region in lost for number in new if intersects(region, new[number])}
        return replace(self, calipers=calipers, targets=self.targets.intersection(new) | heirs)

    def _changed(self, change: Change) -> "Corrections":
        match change:
            case Paint(value, region):
                lesions = [each if each.value == value else _trimmed(each, region) for each in self.lesions]
                return replace(self, paint=(*self.paint, change), lesions=tuple(filter(None, lesions)))
            case BorderPoints(points, clicks):
                latest = {move.point if isinstance(move, Click) else move: move for move in (*self.moves, *clicks)}
                moves = [move for move in latest.values() if isinstance(move, Reshape) or move.point in points]
                return replace(self, points=points, moves=tuple(moves))
            case Reshape(added=added, removed=removed):
                # Paint lies on top, so the older must make way.
                paint = filter(None, (_trimmed(each, added, removed) for each in self.paint))
                return replace(self, moves=(*self.moves, change), paint=tuple(paint))
            case LesionOutline(number, region=region):
                # A voxel belongs to one lesion, or the burden would count it twice.
                lesions = [_trimmed(each, region) for each in self.lesions if each.id != number]
                return replace(
                    self,
                    lesions=(*filter(None, lesions), change),
                    used_numbers=self.used_numbers | {number},
                    exclusions=tuple(filter(None, (_trimmed(each, region) for each in self.exclusions))),
                )
            case LesionRemoval(number):
                decided = tuple(each for each in self.lesions if each.id != number)
                return replace(self, lesions=decided, used_numbers=self.used_numbers - {number})
            case LesionExclusion():
                return replace(self, exclusions=(*self.exclusions, change))
            case LesionCalipers(number, calipers):
                others = tuple(each for each in self.calipers if each.id != number)
                return replace(self, calipers=others if calipers is None else (*others, change))
            case LesionTarget(number, is_target):
                return replace(self, targets=self.targets | {number} if is_target else self.targets - {number})
            case LiverPlan():
                return replace(self, liver_plan=change)
            case Structure():
                return replace(self, structures=tuple({each.id: each for each in (*self.structures, change)}.values()))
            case StructureRemoval():
                return replace(self, structures=tuple(each for each in self.structures if each.id != change.id))
            case Threshold(hu):
                return replace(self, threshold_hu=hu)
            case Review():
                return replace(self, review=change)
            case Label(text):
                return replace(self, label=text)
        assert_never(change)


def _trimmed(part: _Part, *taken: Volume) -> _Part | None:
    """None if nothing is left of it."""
    for region in taken:
        if intersects(part.region, region):
            part = replace(part, region=without(part.region, region))
            if not part.region.array.any():
                return None
    return part
