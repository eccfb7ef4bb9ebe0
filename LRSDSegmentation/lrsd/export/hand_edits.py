"""Files of a result that the user changed in another program, taken back into the case as edits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from lrsd.case.case import Case
from lrsd.case.edits import Edit, Status
from lrsd.case.structures import Structure, free_id, lesion_structure
from lrsd.errors import ResultError
from lrsd.export.segmentation_file import read_segmentation, segments_of
from lrsd.geometry.regions import hull, reframe, same_region, tight, union, without
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.reading import read_labels
from lrsd.tools.inputs import checked_labels
from lrsd.tools.paint import identified, organs_in, take_in
from lrsd.tools.review import joint_status

_MOST_LESIONS = 9999
_TAKEN_BACK_SHARE = 0.95
"""A file that is without this much of an edit has never had it, unless a brush has gone over that place."""
_OVERSHOT_SHARE = 0.3
"""A brush that takes back a whole edit also changes at least this much of what borders on it."""


@dataclass(frozen=True)
class Contents:
    """What a file now holds."""

    structures: list[Structure]
    status: Status | None = None
    """If the user has set one in it."""
    has_seen_outlines: bool | None = None
    """Whether it began with the case's present outlines. None if the file cannot tell."""


@dataclass(frozen=True)
class EditableFile:
    written: Callable[[Case], Sequence[Structure]]
    """What the file holds for a case."""
    read: Callable[[Path, Case], Contents]

    def edit(self, case: Case, stored: Case, path: Path) -> Edit:
        """What was changed in the file since it was written for `stored`, as an edit of `case`."""
        given, found, action = self.written(stored), self.read(path, stored), f"Edit {path.name}"
        if not found.has_seen_outlines:
            self._check_age(stored, given, found, action)
        return take_in(case, *_without_candidates(stored, given, found.structures), found.status, action)

    def _check_age(self, stored: Case, given: Sequence[Structure], found: Contents, own_action: str) -> None:
        """A viewer that stayed open saves its copy from before the latest step that shows in this file."""
        for steps, done, remedy in ((_undoing(stored), "edit", "undo"), (_redoing(stored), "undo of", "redo")):
            for count, (edit, other) in enumerate(steps, 1):
                shares = _taken_back(self.written(other), given, found.structures, stored.scan_grid)
                if shares is None:
                    continue
                share, overshot = shares
                # A file that is known to be older may lack the step although new paint hides most of that.
                is_unseen = found.has_seen_outlines is False and edit.action != own_action
                if share > 1 - _TAKEN_BACK_SHARE if is_unseen else share >= _TAKEN_BACK_SHARE and not overshot:
                    times = "once" if count == 1 else f"{count} times"
                    raise ResultError(
                        f"It seems to be an older copy, saved by a program that stayed open: it lacks the {done} "
                        f"“{edit.action}”. To use it all the same, move it out of the folder, run `lrsd {remedy}` "
                        f"{times}, and move it back."
                    )
                break


def _undoing(case: Case) -> Iterator[tuple[Edit, Case]]:
    while case.log.done:
        case = case.undo()
        yield case.log.undone[0], case


def _redoing(case: Case) -> Iterator[tuple[Edit, Case]]:
    while case.log.undone:
        case = case.redo()
        yield case.log.done[-1], case


def _taken_back(
    other: Sequence[Structure], given: Sequence[Structure], returned: Sequence[Structure], lattice: Grid
) -> tuple[float, bool] | None:
    """Of the voxels in which `other` differs from `given`, the share where `returned` does too; None without any.

    And whether `returned` goes on beyond them in the same sense, as a stroke does and an older copy does not.
    """
    nothing, differing, taken_back, bordering, overshot = union(lattice, []), 0, 0, 0, 0
    versions = [{each.id: each.region for each in structures} for structures in (other, given, returned)]
    for name in versions[0].keys() | versions[1].keys():
        regions = [version.get(name, nothing) for version in versions]
        if same_region(regions[0], regions[1]):
            continue
        for step, was_added in ((without(regions[1], regions[0]), True), (without(regions[0], regions[1]), False)):
            if step.array.any():
                grid = hull(lattice, [step.grid], max(lattice.spacing))
                changed, ours, found = (reframe(region, grid).array for region in (step, *regions[1:]))
                beside = ndimage.binary_dilation(changed) & ~changed & (ours == was_added)
                differing += int(np.count_nonzero(changed))
                taken_back += int(np.count_nonzero(changed & (found != ours)))
                bordering += int(np.count_nonzero(beside))
                overshot += int(np.count_nonzero(beside & (found != ours)))
    return (taken_back / differing, overshot > _OVERSHOT_SHARE * bordering) if differing else None


def _without_candidates(
    case: Case, given: Sequence[Structure], returned: Sequence[Structure]
) -> tuple[list[Structure], list[Structure]]:
    """The one segment for all candidates decides nothing. If the user has worked on it, it is kept as their own."""
    own = {each.id for each in case.structures()}
    old = next((each for each in given if each.kind == "segment" and each.id not in own), None)
    new = next((each for each in returned if old is not None and each.id == old.id), None)
    given, returned = [each for each in given if each is not old], [each for each in returned if each is not new]
    if old is not None and new is not None and new.region.array.any():
        erased = without(old.region, new.region)
        for each in returned:
            erased = erased if each.kind == "organ" else without(erased, each.region)
        if erased.array.any() or without(new.region, old.region).array.any() or new.name != old.name:
            free = free_id("edited-candidates", [*given, *returned])
            returned.append(replace(new, id=free, name=f"{new.name} (edited)" if new.name == old.name else new.name))
    return given, returned


def _organs(case: Case) -> list[Structure]:
    return [each for each in case.structures() if each.kind == "organ"]


def _read_mask(path: Path, case: Case) -> Contents:
    mask = read_labels(path)
    _check_place(mask.grid, case)
    return Contents(organs_in(case, mask))


def _listed_lesions(case: Case) -> list[Structure]:
    listed = [lesion for lesion in case.lesions() if lesion.decision != "rejected"]
    return [lesion_structure(each.id, each.region, case.fits[each.value - 1].organ) for each in listed]


def _read_lesions(path: Path, case: Case) -> Contents:
    labels = read_labels(path)
    _check_place(labels.grid, case)
    labels = checked_labels(case, labels)
    if not 0 <= labels.array.min() <= labels.array.max() <= _MOST_LESIONS:
        raise ResultError(f"It may hold only 0 and the lesions' numbers, up to {_MOST_LESIONS}.")
    given, lesions = _listed_lesions(case), []
    for number, box in enumerate(ndimage.find_objects(labels.array.astype(np.uint16)), 1):
        if box is not None:
            region = Volume(labels.array[box] == number, labels.grid.cropped(box))
            lesions.append(identified(lesion_structure(number, region), given))
    return Contents(lesions)


def _read_segments(path: Path, case: Case) -> Contents:
    saved, given = read_segmentation(path, case), segments_of(case)
    _check_place(saved.grid, case)
    ids = _ids_in_case(saved.segments, given)
    for organ in _organs(case):
        if organ.id not in ids.values():
            raise ResultError(f"It has no segment for the {organ.name.lower()}.")
    returned = [identified(replace(each, id=ids[each.id]), given) for each in saved.segments]
    if not saved.is_current:
        returned = _made_whole(returned, case)
    organs = {organ.id for organ in _organs(case)}
    status = joint_status(saved.statuses.get(name, saved.began_as) for name in ids if ids[name] in organs)
    # An approval counts only if it was given in this copy, and to the result as it now stands.
    is_stale = status == "approved" and saved.is_current is False
    return Contents(returned, None if status == saved.began_as or is_stale else status, saved.has_seen_outlines)


def _ids_in_case(segments: Sequence[Structure], given: Sequence[Structure]) -> dict[str, str]:
    """An organ or a lesion that was made anew has another ID, and goes by its name."""
    present, known = {each.id for each in segments}, {each.id for each in given}
    missing = {each.name: each.id for each in given if each.kind != "segment" and each.id not in present}
    return {each.id: each.id if each.id in known else missing.pop(each.name, each.id) for each in segments}


def _made_whole(returned: list[Structure], case: Case) -> list[Structure]:
    """A viewer that stayed open still has the holes that its brush cut under the user's segments."""
    own = {each.id for each in case.corrections.structures}
    covered = union(case.scan_grid, [each.region for each in returned if each.id in own])
    whole = {each.id: each.region for each in case.structures() if each.id not in own}

    def mended(structure: Structure) -> Structure:
        under = tight(covered.with_array(covered.array & reframe(whole[structure.id], covered.grid).array))
        return replace(structure, region=union(case.scan_grid, [structure.region, under]))

    return [mended(each) if each.id in whole and covered.array.any() else each for each in returned]


def _check_place(grid: Grid, case: Case) -> None:
    """The file must lie on the scan's voxels, in any order of axes."""
    indices = case.scan_grid.indices(grid.corners)
    if np.abs(indices - np.round(indices)).max() > 0.1 or not case.scan_grid.contains(grid.corners).all():
        raise ResultError("It does not lie where the scan does.")


MASK_FILE = EditableFile(_organs, _read_mask)
LESIONS_FILE = EditableFile(_listed_lesions, _read_lesions)
SEGMENTATION_FILE = EditableFile(segments_of, _read_segments)
