"""Which labels in a file are the organ, and which its lesions."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from lrsd.errors import InputError
from lrsd.geometry.volume import Volume
from lrsd.io.segments import Segment, read_segments
from lrsd.organs import ORGANS, Organ

_LESION_WORD = re.compile(r"tumou?rs?|lesions?|mass(es)?|metastas[ie]s|cancer|nodules?|cysts?")


def read_masks(path: Path, organ: Organ, segment: str | None, named: Sequence[Segment]) -> tuple[Volume, Volume | None]:
    """The organ with its lesions, and the lesions if they are labelled. `named` is what the data set calls values."""
    layers, own = read_segments(path)
    segments = own or named

    def union(parts: Iterable[Segment]) -> np.ndarray:
        mask = np.zeros(layers[0].grid.shape, bool)
        for part in parts:
            for value in part.values:
                mask |= layers[part.layer].array == value
        return mask

    chosen = _by_name(segments, organ, segment)
    if not chosen:
        if len(layers) > 1:
            raise InputError(f"Its segments overlap, so values do not tell them apart. {_choose_from(segments)}")
        whole = layers[0].with_array(union([Segment("", organ.labels)]))
        lesion_values = tuple(value for value in organ.lesion_labels if value in organ.labels)
        return whole, whole.with_array(union([Segment("", lesion_values)])) if lesion_values else None

    others = [each for each in segments if each not in chosen]
    given = set() if _has_default_values(organ) else set(organ.lesion_labels)
    lesion_segments = [each for each in segments if _is_lesion(each.name, organ) or set(each.values) <= given]
    mask = union(chosen)
    if not lesion_segments:
        return layers[0].with_array(mask), None
    lesions = union(lesion_segments)
    if set(others) - set(lesion_segments):
        # Beside other organs, a segment called "tumour" may hold theirs too.
        lesions = ndimage.binary_propagation(ndimage.binary_dilation(mask) & lesions, mask=lesions)
    return layers[0].with_array(mask | lesions), layers[0].with_array(lesions)


def _by_name(segments: Sequence[Segment], organ: Organ, segment: str | None) -> list[Segment]:
    """The segments that make up the organ; none where its label values are to be used."""
    if segment is not None:
        names = [segment] if any(_words(each.name) == _words(segment) for each in segments) else segment.split(",")
        for name in names:
            if not any(_words(each.name) == _words(name) for each in segments):
                raise InputError(f'It has no segment "{name.strip()}". {_choose_from(segments)}')
        return [each for each in segments if _words(each.name) in map(_words, names)]
    if not _has_default_values(organ):
        return []
    chosen = [each for each in segments if _words(each.name) == _words(organ.name)]
    if not chosen and any(value not in organ.labels for each in segments for value in each.values):
        raise InputError(f'It has no segment "{organ.title.lower()}". {_choose_from(segments)}')
    return chosen


def _has_default_values(organ: Organ) -> bool:
    """Names count for more than such values: in another data set, 1 may be the spleen."""
    built_in = ORGANS.get(organ.name)
    return built_in is not None and (organ.labels, organ.lesion_labels) == (built_in.labels, built_in.lesion_labels)


def _choose_from(segments: Sequence[Segment]) -> str:
    if not segments:
        return "Its labels have no names, so choose by value with --label."
    return "Choose with --segment from: " + ", ".join(f'"{each.name}"' for each in segments) + "."


def _words(name: str) -> frozenset[str]:
    """So that "Right lung" and "lung_right" are one name."""
    return frozenset(re.findall(r"[^\W_]+", name.casefold()))


def _is_lesion(name: str, organ: Organ) -> bool:
    words = [word for word in _words(name) - _words(organ.name) if not word.isdigit()]
    return bool(words) and all(_LESION_WORD.fullmatch(word) for word in words)
