"""Sorting DICOM slices into stacks, each one pass of the scanner."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from lrsd.errors import InputError
from lrsd.io.dicom.files import File
from lrsd.io.dicom.slices import Slice, slices_in
from lrsd.io.limits import MIN_SLICES
from lrsd.io.stacking import slice_normal

Stack = list[Slice]

_Value = TypeVar("_Value")
_SAME_PLACE_MM = 0.02


def stacks_in(files: Iterable[File]) -> list[Stack]:
    """The CT volumes among `files`, each sorted along its normal, in an order that file names do not change."""
    slices = list({each.identity: each for file in files for each in slices_in(file)}.values())
    alike: dict[tuple[object, ...], list[Stack]] = defaultdict(list)
    for series, each in sorted(_with_series(slices), key=lambda pair: _as_numbered(pair[1])):
        groups = alike[*series, each.shape]
        group = next((group for group in groups if np.abs(group[0].in_plane - each.in_plane).max() < 1e-3), None)
        if group is None:
            groups.append([each])
        else:
            group.append(each)
    passes = (one for groups in alike.values() for group in groups for one in _passes(group))
    return [stack for one in passes for stack in _by_visit(one) if len(stack) >= MIN_SLICES]


def _with_series(slices: list[Slice]) -> Iterator[tuple[tuple[object, ...], Slice]]:
    """Each slice, after what tells its series from the others."""
    sizes = Counter(each.series_uid for each in slices)
    patients = Counter(each.patient for each in slices)
    numbers = Counter(each.series_number for each in slices)
    for each in slices:
        if sizes[each.series_uid] > 1:
            yield (_if_shared(each.patient, patients), each.series_uid, _if_shared(each.series_number, numbers)), each
    for each in _rejoined([each for each in slices if sizes[each.series_uid] == 1]):
        yield (each.patient, each.study_uid, each.series_number), each


def _rejoined(slices: list[Slice]) -> list[Slice]:
    """Slices that an anonymiser gave a series UID each, with only those marks that still tell series apart."""
    studies = Counter(each.study_uid for each in slices)
    numbers = Counter(each.series_number for each in slices)
    folders = Counter(each.file.path.parent for each in slices)
    rejoined = [
        replace(
            each,
            series_uid="",
            study_uid=_if_shared(each.study_uid, studies) or "",
            series_number=_if_shared(each.series_number, numbers) or 0,
            acquisition=(*each.acquisition, each.description, _if_shared(each.file.path.parent, folders)),
        )
        for each in slices
    ]
    _check_not_mixed(rejoined)
    return rejoined


def _if_shared(value: _Value, counts: Counter[_Value]) -> _Value | None:
    """A value that too few slices have to make a volume marks no series."""
    return value if counts[value] >= MIN_SLICES else None


def _check_not_mixed(slices: list[Slice]) -> None:
    """Without a series UID, two series that agree in all else would be shuffled into each other."""
    series = defaultdict(list)
    for each in slices:
        plane = each.shape, *each.in_plane.round(2).ravel()
        series[each.patient, each.study_uid, each.series_number, each.acquisition, plane].append(each)
    for members in series.values():
        repeats: Counter[object] = Counter(each.instance_number for each in members)
        if len(repeats) == 1:
            repeats = Counter(tuple(each.position) for each in members)
        if sum(count > 1 for count in repeats.values()) >= MIN_SLICES:
            raise InputError(
                "There are several CT series that cannot be told apart, since each slice has a series UID of its own. "
                "Put each series in its own folder, or export them again."
            )


def _as_numbered(each: Slice) -> tuple[int, str, int, str, int]:
    return each.series_number, each.series_uid, each.instance_number, each.instance_uid, each.frame


def depths_of(slices: Sequence[Slice]) -> np.ndarray:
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
    for each, move in zip(slices[1:], np.sign(np.diff(depths_of(slices))), strict=True):
        if move == 0 or move == -heading:
            sweeps.append([each])
            heading = 0.0
        else:
            sweeps[-1].append(each)
            heading = move
    return sweeps if min(map(len, sweeps)) >= MIN_SLICES else [slices]


def _overlap(first: Stack, second: Stack) -> bool:
    """Whether two or more slices of each lie within the other. Blocks of one pass may share a slice."""
    one, other = np.split(depths_of(first + second), [len(first)])
    low, high = max(one.min(), other.min()) - _SAME_PLACE_MM, min(one.max(), other.max()) + _SAME_PLACE_MM
    return all(np.count_nonzero((depths >= low) & (depths <= high)) > 1 for depths in (one, other))


def _by_visit(slices: Stack) -> list[Stack]:
    """The first slice at each position, the second at each, and so on."""
    depths = depths_of(slices)
    order = np.argsort(depths, kind="stable")
    visits = defaultdict(list)
    for place in np.split(order, np.flatnonzero(np.diff(depths[order]) > _SAME_PLACE_MM) + 1):
        for visit, index in enumerate(sorted(place)):
            visits[visit].append(slices[index])
    return list(visits.values())
