"""Which labels of a given mask are the organs, and which are their lesions.

Names and the user's word decide. Where the organs were located settles the side of a lung, and finds mistakes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lrsd.case.couinaud.anatomy import NUMERALS
from lrsd.errors import InputError
from lrsd.geometry.regions import tight, volume_ml
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.given_mask import GivenMask, MaskLabel, MaskSource, read_given_mask
from lrsd.io.label_names import is_called, is_lesion, is_other_anatomy, is_part, label_list, words
from lrsd.organs import GROUPS, ORGANS, Organ

_WITHIN, _NAMED_WITHIN = 0.6, 0.25
"""A label with this share in the located organ needs explaining. Nameless ones are mostly neighbours."""
_ONE_SIDED = 0.85
_OUR_CANDIDATES = words("Lesion candidates")
_OUR_LIVER_PARTS = [
    words(name + mark)
    for name in ("Remnant", *(f"Segment {numeral}" for numeral in NUMERALS.values()))
    for mark in ("", " (estimate)")
]
_MOST_LISTED = 12


@dataclass(frozen=True)
class LocatedOrgan:
    organ: Organ
    probability: Volume

    def share_of(self, region: Volume) -> float:
        """How much of a boolean region lies in this organ."""
        voxels = np.flatnonzero(region.array)
        indices = np.unravel_index(voxels[:: len(voxels) // 5000 + 1], region.grid.shape)
        points = region.grid.points(np.stack(indices, axis=1))
        return float(np.mean((self.probability.at(points) > 0.5) & self.probability.grid.contains(points)))

    @property
    def volume_ml(self) -> float:
        return volume_ml(self.probability.with_array(self.probability.array > 0.5))


@dataclass(frozen=True)
class Roles:
    parts: tuple[list[Volume], ...]
    """For each organ, the regions that make it up, such as its lobes."""
    lesions: list[MaskLabel]
    by_default_values: bool
    """Nothing but the convention of the training data says that the `lesions` are lesions."""
    others: Sequence[MaskLabel] = ()
    """Those that nothing explains."""


def given_mask(
    source: MaskSource | GivenMask,
    scan: Grid,
    organs: Sequence[Organ],
    chosen: tuple[str, ...],
    lesion: tuple[str, ...],
    ignored: tuple[str, ...],
) -> GivenMask:
    """The mask with what the user says of its labels. A choice that it lacks is refused before any long work."""

    def is_needed(name: str) -> bool:
        return any(is_called(name, each) for each in (*chosen, *lesion)) or not _is_passed_over(name, organs)

    if isinstance(source, GivenMask):
        given = source
    else:
        given = replace(read_given_mask(source, scan, is_needed), organ=chosen, lesion=lesion, ignored=ignored)
    names = (*given.organ, *given.lesion)
    found = [name for name in names if any(label.is_among([name]) for label in given.labels)]
    for name in names:
        # A text with commas is there both whole and in parts, and one of the two must be found.
        if "," not in name and name not in found and not any(name in label_list(whole) for whole in found):
            raise InputError(f'The mask has no label "{name}". It holds: {_listed(given.labels)}.')
    for label in given.labels:
        if label.is_among(given.ignored) and label.is_among(names):
            raise InputError(f"The label {label} is both chosen and to be ignored. Choose one.")
    return given


def sort_labels(given: GivenMask, located: Sequence[LocatedOrgan]) -> Roles:
    organs = [each.organ for each in located]
    labels = [
        label
        for label in given.labels
        if label.is_among([*given.organ, *given.lesion])
        or not (label.is_among(given.ignored) or _is_passed_over(label.name, organs))
    ]
    lesions = [label for label in labels if label.is_among(given.lesion) or _is_named_lesion(label, organs)]
    rest = [label for label in labels if label not in lesions]
    chosen = [label for label in rest if label.is_among(given.organ)]
    if not given.organ:
        chosen = [label for label in rest if any(is_part(label.name, organ) for organ in organs)]
        if not chosen and len(rest) != 1:
            return _by_default_values(given, rest, lesions, located)
        chosen = chosen or rest
    shared = [_shared_out(label, located) for label in chosen]
    parts = tuple([regions[n] for regions in shared if n in regions] for n in range(len(located)))
    return Roles(parts, lesions, by_default_values=False, others=[label for label in rest if label not in chosen])


def advice(given: GivenMask, located: Sequence[LocatedOrgan]) -> str:
    """A sentence that names the labels on which the organs were located, if there are such."""
    within = [label for label in given.labels if sum(each.share_of(label.region) for each in located) > _WITHIN]
    if sum(volume_ml(label.region) for label in within) < _WITHIN * sum(each.volume_ml for each in located):
        return f"It holds: {_listed(given.labels)}. Choose the organ's labels with --segment."
    return f"The organ was located on {_listed(within)}. Choose its labels with --segment."


def _is_passed_over(name: str, organs: Sequence[Organ]) -> bool:
    return words(name) == _OUR_CANDIDATES or all(is_other_anatomy(name, organ) for organ in organs)


def _is_named_lesion(label: MaskLabel, organs: Sequence[Organ]) -> bool:
    return any(is_lesion(label.name, organ) for organ in organs)


def _by_default_values(
    given: GivenMask, labels: Sequence[MaskLabel], lesions: list[MaskLabel], located: Sequence[LocatedOrgan]
) -> Roles:
    organs = [each.organ for each in located]
    partners = [
        ORGANS[name] for group in GROUPS.values() for name in group if {each.name for each in organs} & {*group}
    ]
    usual = {value for organ in (*organs, *partners) for value in organ.labels}
    # In a file of many organs, 1 may be the liver and 2 a kidney.
    if not labels or any(label.value not in usual for label in labels):
        raise InputError(f"It is not clear which of the mask's labels are the organ. {advice(given, located)}")
    by_value = [label for label in labels if any(label.value in organ.lesion_labels for organ in organs)]
    parts = tuple(
        [label.region for label in labels if label.value in organ.labels and label.value not in organ.lesion_labels]
        for organ in organs
    )
    return Roles(parts, [*lesions, *by_value], by_default_values=bool(by_value))


def check_unexplained(labels: Sequence[MaskLabel], located: Sequence[LocatedOrgan]) -> None:
    """A list of the words for a tumour cannot be complete, so any unexplained label in the organ may be one."""
    found = [
        label
        for label in labels
        if words(label.name) not in _OUR_LIVER_PARTS
        and sum(each.share_of(label.region) for each in located) > (_NAMED_WITHIN if label.name else _WITHIN)
    ]
    if found:
        raise InputError(
            f"The mask has unexplained labels in the organ: {_listed(found)}. Name each with --lesion-segment if it "
            "is lesion, with --segment if it is part of the organ, or else with --ignore-segment."
        )


def _shared_out(label: MaskLabel, located: Sequence[LocatedOrgan]) -> dict[int, Volume]:
    """The label's voxels by the index of their organ. One that covers both lungs is split between them."""
    region = label.region
    named = [n for n, each in enumerate(located) if is_part(label.name, each.organ)]
    if len(located) == 1 or len(named) == 1:
        return {named[0] if named else 0: region}
    shares = [each.share_of(region) for each in located]
    if max(shares) >= _ONE_SIDED * sum(shares):
        return {shares.index(max(shares)): region}
    # The wide blur decides for what neither organ holds.
    fields = [replace(p, array=p.array + smooth(p, 20.0).array) for p in (each.probability for each in located)]
    nearest = np.argmax([resample(field, region.grid, fill=0.0).array for field in fields], axis=0)
    return {n: tight(region.with_array(region.array & (nearest == n))) for n in range(len(located))}


def _listed(labels: Sequence[MaskLabel]) -> str:
    more = f" and {len(labels) - _MOST_LISTED} more" if len(labels) > _MOST_LISTED else ""
    return ", ".join(map(str, labels[:_MOST_LISTED])) + more
