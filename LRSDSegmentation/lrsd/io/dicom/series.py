"""Sorting DICOM slices into stacks, each one pass of the scanner, and choosing among them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from lrsd.errors import InputError
from lrsd.io.dicom.files import Opener
from lrsd.io.dicom.slices import Slice, slices_in
from lrsd.io.limits import MIN_SLICES
from lrsd.io.stacking import slice_normal

Stack = list[Slice]

_SAME_PLACE_MM = 0.02


def stacks_in(files: Iterable[Opener]) -> list[Stack]:
    """The CT volumes among `files`, each sorted along its normal, in an order that file names do not change."""
    # A copy of a file is no second slice. The place counts too, as some anonymisers give all files one UID.
    slices = {
        (each.series_uid, each.instance_uid, each.instance_number, each.frame, each.acquisition, *each.position): each
        for file in files
        for each in slices_in(file)
    }
    alike: dict[tuple[str, int, tuple[int, int]], list[Stack]] = defaultdict(list)
    for each in sorted(slices.values(), key=_as_numbered):
        groups = alike[each.series_uid, each.series_number, each.shape]
        group = next((group for group in groups if np.abs(group[0].in_plane - each.in_plane).max() < 1e-3), None)
        if group is None:
            groups.append([each])
        else:
            group.append(each)
    passes = (one for groups in alike.values() for group in groups for one in _passes(group))
    return [stack for one in passes for stack in _by_visit(one) if len(stack) >= MIN_SLICES]


def _as_numbered(each: Slice) -> tuple[int, str, int, str, int]:
    return each.series_number, each.series_uid, each.instance_number, each.instance_uid, each.frame


def _depths(slices: Sequence[Slice]) -> np.ndarray:
    return np.array([each.position for each in slices]) @ slice_normal(slices[0].in_plane)


def _passes(slices: Stack) -> list[Stack]:
    """Acquisitions that follow each other along the patient make one pass; one that goes over it again, the next."""
    acquisitions = defaultdict(list)
    for each in slices:
        acquisitions[each.acquisition].append(each)
    passes: list[Stack] = []
    for acquisition in acquisitions.values():
        for sweep in _sweeps(acquisition):
            if passes and not _overlap(passes[-1], sweep):
                passes[-1] += sweep
            else:
                passes.append(sweep)
    return passes


def _sweeps(slices: Stack) -> list[Stack]:
    """Split where the table, by the slices' numbers, turns back. Numbers in no order split nothing."""
    sweeps, heading = [[slices[0]]], 0.0
    for each, move in zip(slices[1:], np.sign(np.diff(_depths(slices))), strict=True):
        if move == 0 or move == -heading:
            sweeps.append([each])
            heading = 0.0
        else:
            sweeps[-1].append(each)
            heading = move
    return sweeps if min(map(len, sweeps)) >= MIN_SLICES else [slices]


def _overlap(first: Stack, second: Stack) -> bool:
    """Whether two or more slices of each lie within the other. Blocks of one pass may share a slice."""
    one, other = np.split(_depths(first + second), [len(first)])
    low, high = max(one.min(), other.min()) - _SAME_PLACE_MM, min(one.max(), other.max()) + _SAME_PLACE_MM
    return all(np.count_nonzero((depths >= low) & (depths <= high)) > 1 for depths in (one, other))


def _by_visit(slices: Stack) -> list[Stack]:
    """The first slice at each position, the second at each, and so on."""
    depths = _depths(slices)
    order = np.argsort(depths, kind="stable")
    visits = defaultdict(list)
    for place in np.split(order, np.flatnonzero(np.diff(depths[order]) > _SAME_PLACE_MM) + 1):
        for visit, index in enumerate(sorted(place)):
            visits[visit].append(slices[index])
    return list(visits.values())


def choose(stacks: list[Stack], series: int | None, holding: Opener | None = None) -> Stack:
    """Number `series` of the list, else the stack `holding` a file, else the only one."""
    if holding is not None:
        own = {(each.series_uid, each.instance_uid) for each in slices_in(holding)}
        stacks = [stack for stack in stacks if any((each.series_uid, each.instance_uid) in own for each in stack)]
    if not stacks:
        raise InputError(
            f"No CT series was found: no {MIN_SLICES} or more DICOM slices of one CT with their positions. Scouts, "
            "reports, structure sets and MRI do not count. Give the folder or zip of a CT series, or a NIfTI, NRRD or "
            "MetaImage file."
        )
    if series is None and len(stacks) == 1:
        return stacks[0]
    if series is not None and 1 <= series <= len(stacks):
        return stacks[series - 1]
    problem = "There are several CT series or acquisitions" if series is None else f"There is no series {series}"
    listed = "".join(f"\n  {number}: {_described(stack)}" for number, stack in enumerate(stacks, 1))
    raise InputError(f"{problem}. Choose one with --series N, by its number in this list:{listed}")


def _described(stack: Stack) -> str:
    """Numbers alone: descriptions are free text, and may name the patient."""
    first, depths = stack[0], _depths(stack)
    plane = ("sagittal", "coronal", "axial")[np.abs(slice_normal(first.in_plane)).argmax()]
    images = [each.instance_number for each in stack]
    return (
        f"{len(stack)} {plane} slices, {np.median(np.diff(depths)):.3g} mm apart, over {np.ptp(depths):.0f} mm "
        f"(the scanner's series {first.series_number}, images {min(images)} to {max(images)})"
    )
