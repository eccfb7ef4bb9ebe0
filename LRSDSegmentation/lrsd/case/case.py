"""One scan's result, as the panel, the command line and Python all work on it."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from lrsd.case.automatic import AutomaticResult
from lrsd.case.corrections import Corrections
from lrsd.case.edits import Decision, Edit, Status
from lrsd.case.lesion_map import OrganResidual, draw_map
from lrsd.case.lesions import Lesion, find_lesions
from lrsd.case.liver_segments import LiverSegments, is_liver
from lrsd.case.log import EditLog
from lrsd.case.measurements import Measurement, measure
from lrsd.case.structures import Structure, lesion_structure, organ_structure
from lrsd.case.surface import Spot, Surface, build_surface, doubtful_spots
from lrsd.case.validity import check_edit
from lrsd.errors import ResultError
from lrsd.geometry.regions import offset, reframe, stamp, tight
from lrsd.geometry.volume import Grid, Triple, Volume
from lrsd.io.scan import Scan, check_gaps
from lrsd.lesions.sparse import default_threshold_hu
from lrsd.pipeline.fit import Fit, Verdict
from lrsd.tools import border_points, lesion_at, lesion_decision, lesion_outline, paint, review, threshold
from lrsd.tools.border.clicks import is_met


@dataclass(frozen=True, eq=False)
class Case:
    """An automatic result and the log of its edits. The mask, the structures and all figures follow from the two.

    It is immutable: each `with_` method gives a new case, or this one if nothing changes, or raises a ResultError.
    An edit withdraws approval. Points are LPS millimetres. Volumes lie on a window of the scan's own voxels.

    >>> case = case.with_points([*case.points, (-71.5, 12.0, 140.5)]).with_status("approved")  # doctest: +SKIP
    """

    automatic: AutomaticResult
    log: EditLog

    def __repr__(self) -> str:
        organs = ", ".join(fit.organ.name for fit in self.fits)
        return f"<Case {self.label!r}: {organs}; {self.verdict.level}, {self.status}, {len(self.points)} point(s)>"

    @classmethod
    def of(cls, scan: Scan, fits: Sequence[Fit], label: str) -> "Case":
        for fit in fits:
            check_gaps(scan, fit.landmarks)
        return cls(AutomaticResult.of(scan, fits), EditLog(label))

    @cached_property
    def corrections(self) -> Corrections:
        return self.log.replay()

    @property
    def label(self) -> str:
        return self.corrections.label

    @property
    def status(self) -> Status:
        return self.corrections.status

    @property
    def points(self) -> tuple[Triple, ...]:
        return self.corrections.points

    @property
    def threshold_hu(self) -> float:
        """The lesion map's: the user's, or else the organ's default."""
        chosen = self.corrections.threshold_hu
        return default_threshold_hu(self.fits[0].organ) if chosen is None else chosen

    @property
    def fits(self) -> tuple[Fit, ...]:
        return self.automatic.fits

    @property
    def ct(self) -> Volume:
        return self.automatic.ct

    @property
    def scan_grid(self) -> Grid:
        return self.automatic.scan_grid

    @property
    def fingerprint(self) -> str:
        return self.automatic.fingerprint

    @property
    def notes(self) -> tuple[str, ...]:
        return self.automatic.notes

    @property
    def verdict(self) -> Verdict:
        """The verdict on the automatic result. It cannot vouch for an organ that has since been erased."""
        verdict = self.automatic.verdict
        erased = [each.name for each in self.structures() if each.kind == "organ" and not each.region.array.any()]
        reasons = tuple(f"The {name.lower()} was erased, so its mask is empty." for name in erased)
        return replace(verdict, level="doubtful", reasons=(*reasons, *verdict.reasons)) if erased else verdict

    def structures(self) -> tuple[Structure, ...]:
        """The organs, the accepted lesions by number, the liver's segments and remnant, and the user's own segments."""
        organs = [fit.organ for fit in self.fits]
        accepted = sorted(self.corrections.accepted, key=lambda lesion: lesion.id)
        return (
            *(organ_structure(organ, value, self._organs[value - 1]) for value, organ in enumerate(organs, 1)),
            *(lesion_structure(lesion.id, lesion.region, organs[lesion.value - 1]) for lesion in accepted),
            *(self.liver_segments.structures(self.corrections.structures) if self.liver_segments else ()),
            *self.corrections.structures,
        )

    @cached_property
    def liver_segments(self) -> LiverSegments | None:
        """Couinaud's segments and the resection, once `tools.couinaud.estimate_planes` has added them."""
        if not self.corrections.liver_plan.planes:
            return None
        value, organ = next((value, fit.organ) for value, fit in enumerate(self.fits, 1) if is_liver(fit.organ))
        liver = organ_structure(organ, value, self._organs[value - 1])
        lesions = tuple(each for each in self._lesions if each.value == value and each.decision != "rejected")
        return LiverSegments(self.corrections.liver_plan, liver, lesions, self.scan_grid)

    def mask(self) -> Volume:
        """Read-only uint8, lesions included: 1 for the first fit's organ, 2 for the second's."""
        return self._mask

    def organ_masks(self) -> tuple[Volume, ...]:
        """Each fit's part of `mask()`, as booleans cropped to its voxels."""
        return self._organs

    def lesions(self) -> tuple[Lesion, ...]:
        """Candidates, accepted and rejected lesions, by number."""
        return self._lesions

    def lesion(self, lesion_id: int) -> Lesion:
        for lesion in self._lesions:
            if lesion.id == lesion_id:
                return lesion
        raise ResultError(f"There is no lesion number {lesion_id}.")

    def lesion_labels(self) -> Volume:
        """Each lesion's number in its voxels. Rejected ones are left out."""
        shown = [lesion for lesion in self._lesions if lesion.decision != "rejected"]
        dtype = np.min_scalar_type(max((lesion.id for lesion in shown), default=0))
        labels = Volume(np.zeros(self._mask.grid.shape, dtype), self._mask.grid)
        for lesion in shown:
            stamp(labels, lesion.region, lesion.id)
        return labels

    def lesion_map(self, threshold_hu: float | None = None) -> Volume:
        """E of Eq. 4 as int16 HU on the grid of `ct`: negative where darker than healthy tissue, and 0 in most."""
        threshold_hu = self.threshold_hu if threshold_hu is None else threshold_hu
        return draw_map(self.ct.grid, self.residuals, threshold_hu)

    @cached_property
    def residuals(self) -> tuple[OrganResidual, ...]:
        """For each organ, the CT less its low-rank image, with the weights of Eq. 4."""
        earlier = vars(self).pop("_earlier_residuals", None)
        earlier = earlier or [OrganResidual.of(self.automatic, value) for value in range(1, len(self.fits) + 1)]
        return tuple(map(OrganResidual.following, earlier, self._organs))

    def corrected_image(self) -> Volume:
        """`ct` without the sparse map: the organ as it would look if it were healthy."""
        return self.ct.with_array(self.ct.array - self.lesion_map().array)

    def surface(self) -> Surface:
        return self._surface

    def doubtful_spots(self) -> tuple[Spot, ...]:
        """Where to check the border, the most uncertain first. A border point clears its surroundings."""
        return doubtful_spots(self._surface)

    def measurements(self) -> tuple[Measurement, ...]:
        """One for each organ."""
        return self._measurements

    def on_scan_grid(self, volume: Volume) -> Volume:
        """One of this case's volumes on the whole scan, with zeros around it."""
        return reframe(volume, self.scan_grid)

    def with_edit(self, edit: Edit) -> "Case":
        """Add a tool's edit to the log. What was undone before can then no longer be redone."""
        if not edit.changes:
            return self
        check_edit(edit, self.automatic)
        return self._at(self.log.appended(edit), self.corrections.after(edit))

    def undo(self) -> "Case":
        """The case before its last edit."""
        if not self.log.done:
            raise ResultError("There is nothing to undo: this is the automatic result.")
        log = self.log.stepped_back()
        return self._at(log, log.replay())

    def redo(self) -> "Case":
        """The case with the edit that was last undone."""
        if not self.log.undone:
            raise ResultError("There is nothing to redo. Only an edit that was just undone can be.")
        return self._at(self.log.stepped_forward(), self.corrections.after(self.log.undone[0]))

    # Short forms of `with_edit` for the commonest tools. A new tool needs none.

    def with_points(self, points: Iterable[ArrayLike]) -> "Case":
        """Make the border pass through these points: the whole list, so that one can be added, moved or removed."""
        return self.with_edit(border_points.set_points(self, points))

    def with_painted(self, mask: Volume | sitk.Image) -> "Case":
        """Take `mask` as the user's own. It holds the values of `mask()`, on any grid, and is zero beyond that."""
        return self.with_edit(paint.paint_mask(self, mask))

    def with_threshold(self, hu: float) -> "Case":
        """Make the lesion map sparser or fuller: it marks plain tissue that differs from healthy by this much."""
        return self.with_edit(threshold.set_threshold(self, hu))

    def with_lesion_decision(self, lesion_id: int, decision: Decision) -> "Case":
        """Accept or reject a lesion, which fixes its voxels, or take the decision back with "candidate"."""
        return self.with_edit(lesion_decision.decide(self, [lesion_id], decision))

    def with_lesion_at(self, point: ArrayLike) -> "Case":
        """Outline and accept the lesion at a point. The organ grows to hold it."""
        return self.with_edit(lesion_at.add_lesion_at(self, point))

    def with_lesion_painted(self, lesion_id: int, mask: Volume | sitk.Image) -> "Case":
        """Accept a lesion as the non-zero voxels of `mask`. The organ grows to hold them; with none, it is rejected."""
        return self.with_edit(lesion_outline.paint_lesion(self, lesion_id, mask))

    def with_status(self, status: Status, *, reviewer: str = "", date: datetime.date | str | None = None) -> "Case":
        return self.with_edit(review.set_status(self, status, reviewer, date))

    def with_label(self, label: str) -> "Case":
        """Rename the case. Approval stands."""
        return self.with_edit(review.rename(self, label))

    def with_fits(self, scan: Scan, fits: Sequence[Fit]) -> "Case":
        """The same edits on other fits of the same organs to the same scan, as after a further step of the search."""
        automatic = AutomaticResult.of(scan, fits, border_points.all_points(self.log))
        if automatic.fingerprint != self.fingerprint or offset(automatic.scan_grid, self.scan_grid) is None:
            raise ResultError("This result was made from another scan. Segment this one anew.")
        if [fit.organ.name for fit in fits] != [fit.organ.name for fit in self.fits]:
            raise ResultError("This result is of another organ. Segment this one anew.")
        return Case(automatic, border_points.clicked_again(review.without_approvals(self.log), automatic))

    @cached_property
    def _mask(self) -> Volume:
        mask = self.corrections.mask(self.automatic, self.corrections.mask_grid(self.automatic))
        mask.array.flags.writeable = False
        return mask

    @cached_property
    def _organs(self) -> tuple[Volume, ...]:
        near = self.corrections.mask(self.automatic, self.corrections.organs_grid(self.automatic))
        return tuple(tight(near.with_array(near.array == value)) for value in range(1, len(self.fits) + 1))

    @cached_property
    def _lesions(self) -> tuple[Lesion, ...]:
        return find_lesions(self.automatic, self.corrections, self._organs)

    @cached_property
    def _measurements(self) -> tuple[Measurement, ...]:
        return measure(self.automatic, self._organs, self._lesions)

    @cached_property
    def _surface(self) -> Surface:
        met = [click for click in self.corrections.clicks if is_met(click, self._mask)]
        return build_surface(self._organs, self.fits, met, self.corrections.reshapes, self.scan_grid)

    def _at(self, log: EditLog, corrections: Corrections) -> "Case":
        """The case at another place in the log. It takes over the derived values that are the same there."""
        old, kept = self.corrections, []
        if (corrections.moves, corrections.overlay) == (old.moves, old.overlay):
            kept += ["_mask", "_organs", "_surface", "residuals"]
            if (corrections.lesions, corrections.calipers, corrections.targets) == (
                old.lesions,
                old.calipers,
                old.targets,
            ):
                kept += ["_lesions", "_measurements"]
        if "_lesions" in kept and corrections.liver_plan == old.liver_plan:
            kept.append("liver_segments")
        case = Case(self.automatic, log)
        vars(case).update({name: vars(self)[name] for name in kept if name in vars(self)}, corrections=corrections)
        if "residuals" not in vars(case):
            vars(case)["_earlier_residuals"] = vars(self).get("residuals") or vars(self).get("_earlier_residuals")
        return case
