"""Label maps whose values have names: Slicer's .seg.nrrd, where segments may overlap in layers."""

from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from lrsd.geometry.volume import Grid, Volume
from lrsd.io.itk_files import read_image
from lrsd.io.reading import read_labels, refusing_damage
from lrsd.io.stacking import unsheared


@dataclass(frozen=True)
class Segment:
    name: str
    values: tuple[int, ...]
    layer: int = 0
    id: str = ""
    """Stays the same when the user renames the segment."""
    tags: str = ""
    """As `name:value|name:value|`."""
    colour: tuple[int, int, int] = (128, 128, 128)


def read_segments(path: Path, *, needs_voxel_size: bool = True) -> tuple[list[Volume], tuple[Segment, ...]]:
    """The layers of any label file, and the segments that it names, if any."""
    if path.suffix.lower() == ".nrrd":
        with refusing_damage(path):
            image = read_image(path, needs_voxel_size=needs_voxel_size)
            if segments := _segments(image):
                grid = Grid.of(image)
                layers = np.moveaxis(sitk.GetArrayFromImage(image).reshape(*grid.shape, -1), -1, 0)
                if max(segment.layer for segment in segments) >= len(layers):
                    raise ValueError("a layer is missing")
                return [unsheared(Volume(layer, grid), fill=0, order=0)[0] for layer in layers], segments
    return [read_labels(path, needs_voxel_size=needs_voxel_size)], ()


def _colour(text: str) -> tuple[int, int, int]:
    red, green, blue = (round(255 * min(max(float(channel), 0), 1)) for channel in text.split())
    return red, green, blue


def _segments(image: sitk.Image) -> tuple[Segment, ...]:
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    # Before Slicer 4.11 each segment had a layer to itself, and neither field.
    return tuple(
        Segment(
            fields[f"Segment{n}_Name"],
            (int(fields.get(f"Segment{n}_LabelValue", 1)),),
            int(fields.get(f"Segment{n}_Layer", n)),
            fields.get(f"Segment{n}_ID", ""),
            fields.get(f"Segment{n}_Tags", ""),
            _colour(fields.get(f"Segment{n}_Color", "0.5 0.5 0.5")),
        )
        for n in takewhile(lambda n: f"Segment{n}_Name" in fields, count())
    )
