"""An outline that was made elsewhere, as its labels on a scan's voxels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from lrsd.errors import InputError
from lrsd.geometry.regions import on_lattice, volume_ml
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.itk_files import volume_of
from lrsd.io.label_names import is_called, words
from lrsd.io.nifti import label_table
from lrsd.io.reading import refusing_damage, whole_labels
from lrsd.io.segments import read_segments
from lrsd.io.suffixes import NIFTI, SCAN_SUFFIXES, is_volume_file, suffix_among

MaskSource = str | Path | sitk.Image | Volume

_MOST_LABELS = 1000
_LEAST_ON_SCAN = 0.5
_RESAMPLED = "The given mask did not lie on the scan's voxels, so each of those took the value of its nearest one."


@dataclass(frozen=True, eq=False)
class MaskLabel:
    name: str
    """Empty if the file gives none."""
    value: int | None
    """None where a value does not tell it from others: in a further layer, or in a folder of files."""
    region: Volume
    """Boolean, on the scan's voxels, and cropped to its own."""

    def __str__(self) -> str:
        return f'"{self.name}"' if self.name else str(self.value)

    def is_among(self, given: Sequence[str]) -> bool:
        return any(int(each) == self.value if each.isdecimal() else self._is_called(each) for each in given)

    def _is_called(self, name: str) -> bool:
        return bool(words(name)) and is_called(self.name, name)


@dataclass(frozen=True)
class GivenMask:
    """The labels, and what the user says of them, each by its name or its value."""

    labels: tuple[MaskLabel, ...]
    organ: tuple[str, ...] = ()
    lesion: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def read_given_mask(source: MaskSource, scan: Grid, is_needed: Callable[[str], bool]) -> GivenMask:
    """A label map, or a folder with one for each structure, of which only the files of needed names are read."""
    return placed_labels(list(_labels(source, scan, is_needed)), scan)


def placed_labels(found: Sequence[MaskLabel], scan: Grid) -> GivenMask:
    """Labels from any grid, on the scan's."""
    if not found:
        raise InputError("The mask is empty. Give a label map that holds the organ, or a folder with a file for it.")
    placed = [replace(label, region=on_lattice(label.region, scan)) for label in found]
    given_ml, placed_ml = (sum(volume_ml(label.region) for label in labels) for labels in (found, placed))
    if placed_ml < _LEAST_ON_SCAN * given_ml:
        raise InputError(
            "The mask does not lie where the scan does. Give this scan's own mask, saved with the scan's origin, "
            "spacing and axes."
        )
    notes = () if np.isclose(placed_ml, given_ml, rtol=1e-4) and _has_same_voxels(found, scan) else (_RESAMPLED,)
    return GivenMask(tuple(label for label in placed if label.region.array.any()), notes=notes)


def _has_same_voxels(labels: Sequence[MaskLabel], scan: Grid) -> bool:
    """Whatever the order and the direction of their axes."""
    indices = np.vstack([scan.indices(label.region.grid.corners) for label in labels])
    return bool(np.abs(indices - np.rint(indices)).max() < 0.05)


def _labels(source: MaskSource, scan: Grid, is_needed: Callable[[str], bool]) -> Iterator[MaskLabel]:
    if isinstance(source, sitk.Image | Volume):
        volume = source if isinstance(source, Volume) else volume_of(source)
        yield from _in_layer(whole_labels(volume, "The mask"), {}, scan)
    elif not isinstance(source, str | Path):
        raise InputError(f"A mask is a path or a SimpleITK image, not a {type(source).__name__}.")
    elif Path(source).is_dir():
        for path in sorted(filter(is_volume_file, Path(source).iterdir())):
            name = path.name.removesuffix(path.name[-len(suffix_among(path, SCAN_SUFFIXES)) :])
            if not name.startswith(".") and is_needed(name):
                yield from (MaskLabel(each.name or name, None, each.region) for each in _in_file(path, scan))
    else:
        yield from _in_file(Path(source), scan)


def _in_file(path: Path, scan: Grid) -> Iterator[MaskLabel]:
    layers, segments = read_segments(path, needs_voxel_size=False)
    with refusing_damage(path):
        table = label_table(path) if suffix_among(path, NIFTI) else {}
    for number, layer in enumerate(layers):
        names = table | {each.values[0]: each.name for each in segments if each.layer == number}
        for label in _in_layer(layer, names, scan):
            yield replace(label, value=None) if number else label


def _in_layer(layer: Volume, names: Mapping[int, str], scan: Grid) -> Iterator[MaskLabel]:
    layer = _with_given_voxel_size(layer, scan)
    boxes = {value: box for value, box in enumerate(ndimage.find_objects(layer.array), 1) if box}
    if len(boxes) > _MOST_LABELS:
        raise InputError(f"The mask holds {len(boxes)} different values, so it is no label map. Is it the image?")
    for value, box in boxes.items():
        part = layer.cropped(box)
        yield MaskLabel(names.get(value, ""), value, part.with_array(part.array == value))


def _with_given_voxel_size(layer: Volume, scan: Grid) -> Volume:
    """A mask that lost its voxel size together with its scan gets the one that the user gave that scan."""
    grid = layer.grid
    is_lost = grid.shape == scan.shape and np.allclose(grid.spacing, 1)
    if is_lost and np.allclose([*grid.origin, *grid.direction], [*scan.origin, *scan.direction], atol=1e-3):
        return Volume(layer.array, scan)
    return layer
