"""Which labels in a file are the organ, which are its lesions, and which are passed over."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import ndimage

from lrsd.datasets.options import Roles
from lrsd.errors import InputError
from lrsd.geometry.regions import bounds
from lrsd.geometry.volume import Volume
from lrsd.io.label_names import is_called, is_lesion, is_other_anatomy, words
from lrsd.io.segments import Segment, read_segments
from lrsd.organs import GROUPS, ORGANS, Organ

_AGAINST_MM = 3.0
"""Contours that were drawn one by one leave a gap of up to this between a tumour and its organ."""


@dataclass
class _Sorted:
    organ: list[Segment] = field(default_factory=list)
    lesion: list[Segment] = field(default_factory=list)
    passed_over: list[Segment] = field(default_factory=list)
    unknown: list[Segment] = field(default_factory=list)


def read_masks(
    path: Path, organ: Organ, segment: str | None, named: Sequence[Segment], roles: Roles
) -> tuple[Volume, Volume | None]:
    """The organ with its lesions, and the lesions if they are labelled. `named` is what the data set calls values."""
    layers, own = read_segments(path)
    segments = own or named
    chosen = _by_name(segments, organ, segment)
    if not chosen and len(layers) > 1:
        raise InputError(f"Its segments overlap, so values do not tell them apart. {_choose_from(segments)}")
    if not own:
        present = [value for value, box in enumerate(ndimage.find_objects(layers[0].array), 1) if box]
        segments = [*segments, *_unnamed([*present, *(int(each) for each in roles.lesion if each.isdecimal())], named)]
    labels = _sort(segments, chosen, organ, roles)

    mask, lesions = _union(layers, labels.organ), _union(layers, labels.lesion)
    if labels.passed_over or labels.unknown:
        # Beside other organs, a segment called "tumour" may hold theirs too.
        certain = _union(layers, [] if chosen else [each for each in labels.lesion if _is_within(each, organ.labels)])
        if (lesions & ~certain).any():
            lesions = ndimage.binary_propagation(certain | (_beside(layers[0], mask) & lesions), mask=lesions)
    whole = layers[0].with_array(mask | lesions)
    _check_unknown(layers, whole, labels.unknown, organ)
    return whole, whole.with_array(lesions) if labels.lesion else None


def passed_over(path: Path, organ: Organ, segment: str | None, named: Sequence[Segment], roles: Roles) -> list[str]:
    """The names of the labels that count as neither organ nor lesion."""
    segments = (read_segments(path)[1] if path.suffix.lower() == ".nrrd" else ()) or named
    labels = _sort(segments, _by_name(segments, organ, segment), organ, roles)
    return [each.name for each in (*labels.passed_over, *labels.unknown) if each.name]


def _sort(segments: Sequence[Segment], chosen: Sequence[Segment], organ: Organ, roles: Roles) -> _Sorted:
    """Without `chosen` segments, the organ's label values decide."""
    labels = _Sorted(list(chosen))
    if not chosen:
        # A region, such as "liver": [1, 2], is there value by value.
        singles = [each for each in segments if len(each.values) == 1 or not set(each.values) & set(organ.labels)]
        segments = [*singles, *_unnamed(organ.labels, singles)]
    for each in segments:
        has_value = not chosen and _is_within(each, organ.labels)
        if _is_among(each, roles.lesion):
            labels.lesion.append(each)
        elif each in chosen:
            labels.lesion += [each] if is_lesion(each.name, organ) else []
        elif _is_among(each, roles.ignored):
            labels.passed_over.append(each)
        elif has_value:
            (labels.lesion if _is_within(each, organ.lesion_labels) else labels.organ).append(each)
        elif chosen and is_lesion(each.name, organ):
            labels.lesion.append(each)
        elif is_other_anatomy(each.name, organ) or _is_other_value(each, organ, by_value=not chosen):
            labels.passed_over.append(each)
        else:
            labels.unknown.append(each)
    return labels


def _is_other_value(segment: Segment, organ: Organ, *, by_value: bool) -> bool:
    """Whether it is the other lung's value, or a nameless one beside those that the user picked."""
    if not _goes_by_name(organ):
        return by_value and not segment.name
    partners = [ORGANS[name] for group in GROUPS.values() if organ.name in group for name in group]
    return by_value and any(_is_within(segment, partner.labels) for partner in partners)


def _check_unknown(layers: Sequence[Volume], whole: Volume, unknown: Sequence[Segment], organ: Organ) -> None:
    """A list of the words for a tumour cannot be complete, so any unexplained label at the organ may be one."""
    if not unknown:
        return
    beside = _beside(whole, whole.array)
    near = [set(np.unique(layer.array[beside]).tolist()) for layer in layers]
    if found := [each.name or str(each.values[0]) for each in unknown if near[each.layer] & set(each.values)]:
        listed = ", ".join(f'"{name}"' for name in found)
        raise InputError(
            f"It has labels in or against the {organ.title.lower()} that may be lesions: {listed}. Name each with "
            "--lesion-segment if it is lesion, or with --ignore-segment if it is not."
        )


def _beside(like: Volume, mask: np.ndarray) -> np.ndarray:
    """The mask and the voxels against it."""
    grown = np.zeros_like(mask)
    if mask.any():
        reach = np.maximum(_AGAINST_MM // np.array(like.grid.spacing[::-1]), 1).astype(int)
        box = tuple(slice(max(each.start - n, 0), each.stop + n) for each, n in zip(bounds(mask), reach, strict=True))
        grown[box] = ndimage.maximum_filter(mask[box], 2 * reach + 1)
    return grown


def _union(layers: Sequence[Volume], segments: Iterable[Segment]) -> np.ndarray:
    mask = np.zeros(layers[0].grid.shape, bool)
    for segment in segments:
        for value in segment.values:
            mask |= layers[segment.layer].array == value
    return mask


def _unnamed(values: Iterable[int], segments: Sequence[Segment]) -> list[Segment]:
    named = {value for each in segments for value in each.values}
    return [Segment("", (value,)) for value in sorted(set(values) - named)]


def _is_within(segment: Segment, values: Iterable[int]) -> bool:
    return set(segment.values) <= set(values)


def _is_among(segment: Segment, names: Sequence[str]) -> bool:
    """In a file with layers a value means nothing beyond the first, since each layer counts from 1."""
    values = [int(name) for name in names if name.isdecimal()]
    by_value = segment.layer == 0 and _is_within(segment, values)
    return by_value or any(words(name) and is_called(segment.name, name) for name in names)


def _by_name(segments: Sequence[Segment], organ: Organ, segment: str | None) -> list[Segment]:
    """The segments that make up the organ; none where its label values are to be used."""
    if segment is not None:
        names = [segment] if any(words(each.name) == words(segment) for each in segments) else segment.split(",")
        for name in names:
            if not any(words(each.name) == words(name) for each in segments):
                raise InputError(f'It has no segment "{name.strip()}". {_choose_from(segments)}')
        return [each for each in segments if words(each.name) in map(words, names)]
    if not _goes_by_name(organ):
        return []
    chosen = [each for each in segments if words(each.name) == words(organ.name)]
    has_own_values = organ.labels != ORGANS[organ.name].labels
    if not (chosen or has_own_values) and not all(_is_within(each, organ.labels) for each in segments):
        raise InputError(f'It has no segment "{organ.title.lower()}". {_choose_from(segments)}')
    return chosen


def _goes_by_name(organ: Organ) -> bool:
    """Unless the user gave the organ's values, names count for more: in another data set, 1 may be the spleen."""
    built_in = ORGANS.get(organ.name)
    return built_in is not None and set(organ.labels) == {*built_in.labels, *organ.lesion_labels}


def _choose_from(segments: Sequence[Segment]) -> str:
    if not segments:
        return "Its labels have no names, so choose by value with --label."
    return "Choose with --segment from: " + ", ".join(f'"{each.name}"' for each in segments) + "."
