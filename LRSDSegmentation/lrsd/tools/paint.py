"""Taking in what was painted elsewhere: in Segment Editor, in a result's files or in a script."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from lrsd.case.edits import Change, Edit, LesionExclusion, LesionOutline, Paint, Review, Status, StructureRemoval
from lrsd.case.lesions import unused_numbers
from lrsd.case.structures import Structure, lesion_number, lesion_structure
from lrsd.errors import ResultError
from lrsd.geometry.regions import intersects, reframe, same_region, tight, union, without
from lrsd.geometry.volume import Grid, Volume
from lrsd.tools.inputs import checked_labels
from lrsd.tools.lesion.claims import nearest_organ
from lrsd.tools.review import can_be_approved

if TYPE_CHECKING:
    from lrsd.case.case import Case


def paint_mask(case: Case, mask: Volume | sitk.Image) -> Edit:
    """Make the organs those of a label map."""
    organs = [each for each in case.structures() if each.kind == "organ"]
    return take_in(case, organs, organs_in(case, mask))


def organs_in(case: Case, mask: Volume | sitk.Image) -> list[Structure]:
    """The case's organs as a label map has them."""
    labels = checked_labels(case, mask)
    organs = [each for each in case.structures() if each.kind == "organ"]
    if not np.isin(np.unique(labels.array), range(len(organs) + 1)).all():
        meanings = ", ".join(f"{organ.number} ({organ.name})" for organ in organs)
        raise ResultError(f"An edited mask may hold only 0 (background), {meanings}. Remove its other values.")
    return [replace(organ, region=tight(labels.with_array(labels.array == organ.number))) for organ in organs]


def identified(segment: Structure, given: Sequence[Structure]) -> Structure:
    """What another program's segment stands for, by its id. Any that is no organ or lesion is the user's own."""
    for structure in given:
        if structure.id == segment.id:
            own = structure.kind == "segment"
            return replace(segment, parent=structure.parent) if own else replace(structure, region=segment.region)
    number = lesion_number(segment.id)
    return segment if number is None else lesion_structure(number, segment.region)


def take_in(
    case: Case,
    given: Sequence[Structure],
    returned: Sequence[Structure],
    status: Status | None = None,
    action: str = "Paint",
) -> Edit:
    """The differences between the structures that an editor was given and those that it returned.

    A structure that is not returned was deleted. `status` is one that the user has set there, on what they returned.
    """
    before, after = {each.id: each for each in given}, {each.id: each for each in returned}
    nothing = union(case.scan_grid, [])
    pairs = [
        (before.get(name) or replace(each, region=nothing), after.get(name) or replace(each, region=nothing))
        for name, each in (before | after).items()
    ]
    pairs = [(old, _as_painted(old, new, pairs) if new.kind == "derived" else new) for old, new in pairs]
    grown = [new for old, new in pairs if new.kind != "organ" and _gained(old, new).array.any()]
    changes: list[Change] = []
    for old, new in pairs:
        if new.kind == "organ":
            inner = [each for each in returned if each.kind not in ("organ", "derived")]
            changes.append(Paint(0, _erased(old, new, grown, inner)))
    changes += [Paint(new.number, _gained(old, new)) for old, new in pairs if new.kind == "organ"]
    changes = [change for change in changes if isinstance(change, Paint) and change.region.array.any()]
    changes += _lesion_changes(case, [pair for pair in pairs if pair[1].kind == "lesion"], grown, returned)
    for name, each in (before | after).items():
        if each.kind == "segment" and name not in after:
            changes.append(StructureRemoval(name))
        elif each.kind == "segment" and not (name in before and _is_same(before[name], each)):
            changes.append(each)
    changes += [
        _stroke_on(old, new, after, case.scan_grid) for old, new in pairs if new.kind == "derived" and new in grown
    ]

    edit = Edit(action, {}, tuple(changes))
    if status is not None:
        painted = case.with_edit(edit)
        if status != painted.status and (status != "approved" or can_be_approved(painted)):
            return Edit(action if changes else f"Mark as {status}", {}, (*changes, Review(status)))
    return edit


def _gained(old: Structure, new: Structure) -> Volume:
    return union(new.region.grid, []) if same_region(old.region, new.region) else without(new.region, old.region)


def _as_painted(old: Structure, new: Structure, pairs: Sequence[tuple[Structure, Structure]]) -> Structure:
    """A derived structure, without what it has only regained because the editor's own undo took a stroke back."""
    gained = _gained(old, new)
    for before, after in pairs if gained.array.any() else ():
        if after.kind == "organ":
            gained = without(gained, _gained(before, after))
        elif after.kind == "lesion":
            # A brush that overwrites the lesion takes the organ from under it too.
            organ = next((each.region for _, each in pairs if each.id == old.parent), gained)
            lost = without(before.region, after.region)
            gained = without(gained, lost.with_array(lost.array & reframe(organ, lost.grid).array))
    return new if gained.array.any() else old


def _stroke_on(old: Structure, new: Structure, returned: Mapping[str, Structure], lattice: Grid) -> Structure:
    """Painting cannot change a derived structure. So that the stroke is not lost, it goes to a segment of its own."""
    stroke = replace(new, id=f"{new.id}-painted", kind="segment", name=f"Painted on {new.name}", terminology=None)
    if (earlier := returned.get(stroke.id)) is None:
        return replace(stroke, region=_gained(old, new))
    return replace(earlier, region=union(lattice, [earlier.region, _gained(old, new)]))


def _erased(old: Structure, new: Structure, grown: Sequence[Structure], inner: Sequence[Structure]) -> Volume:
    """The voxels that the user meant to take from a structure.

    By default, Segment Editor's brush erases all other segments under it. Nobody who paints a tumour means to cut it
    out of its organ, so what lies under a segment that has `grown` is spared. So is a stroke within one of the `inner`
    segments, which leaves that segment as it was. Subtracting the whole of a user's own segment does count.
    """
    if same_region(old.region, new.region):
        return union(old.region.grid, [])
    lost = without(old.region, new.region)
    for each in grown:
        lost = without(lost, each.region)
    for each in inner:
        if intersects(lost, each.region) and (each.kind == "lesion" or intersects(new.region, each.region)):
            strokes, _ = ndimage.label(lost.array)
            beyond = np.setdiff1d(strokes[~reframe(each.region, lost.grid).array], 0)
            lost = tight(lost.with_array(np.isin(strokes, beyond)))
    return lost


def _lesion_changes(
    case: Case, pairs: Sequence[tuple[Structure, Structure]], grown: Sequence[Structure], returned: Sequence[Structure]
) -> Iterator[LesionOutline | LesionExclusion]:
    """A lesion that is redrawn or new is accepted, and one that is erased is rejected."""
    pairs = [(old, new) for old, new in pairs if not same_region(old.region, new.region)]
    if not pairs:
        return
    listed = {lesion.id: lesion for lesion in case.lesions()}
    decided = {lesion.id: lesion for lesion in case.corrections.lesions}
    taken = {each.number for each in returned}
    unused = (number for number in unused_numbers(case.automatic, case.lesions(), case.log) if number not in taken)
    own = [each for each in returned if each.kind == "segment"]
    gains = {new.id: _gained(old, new) for old, new in pairs}
    for old, new in pairs:
        number = new.number
        # What another lesion has gained goes to it by that lesion's own change.
        over = [each for each in grown if each.id != new.id and (each.kind == "lesion" or new in returned)]
        erased = _erased(old, new, over, own)
        if not erased.array.any() and not gains[new.id].array.any():
            continue
        is_new = not old.region.array.any()
        if is_new and number in listed and not intersects(listed[number].region, new.region):
            number = next(unused)
        present = decided[number].region if number in decided and not is_new else old.region
        rest = without(present, erased)
        for other in grown:
            if other.kind == "lesion" and other.id != new.id:
                rest = without(rest, gains[other.id])
        region = union(case.scan_grid, [rest, gains[new.id]])
        if region.array.any():
            if erased.array.any():
                yield LesionExclusion(tight(erased))
            yield LesionOutline(number, _organ_value(case, new, region), "accepted", region)
        else:
            yield LesionOutline(number, _organ_value(case, new, erased), "rejected", erased)


def _organ_value(case: Case, lesion: Structure, region: Volume) -> int:
    """The lesion's organ. For a new lesion, that is the one which holds most of it, or else the nearest."""
    names = [fit.organ.name for fit in case.fits]
    if lesion.parent in names:
        return names.index(lesion.parent) + 1
    return nearest_organ(case, region)


def _is_same(one: Structure, other: Structure) -> bool:
    alike = (one.name, one.colour, one.terminology) == (other.name, other.colour, other.terminology)
    return alike and same_region(one.region, other.region)
