"""The organ in 3-D, with its lesions showing through it. Rays are cast in numpy, so no graphics driver is needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from lrsd.case.case import Case
from lrsd.case.lesions import Lesion
from lrsd.case.structures import LESION_COLOUR, Colour
from lrsd.export import drawing
from lrsd.geometry.regions import hull, reframe, union
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume

_VOXELS_ACROSS = 130
_MARGIN_MM = 14.0
_ZOOM = 4
_ORGAN_OVER_LESION = 0.22
_LIGHT = np.array([-0.35, -0.45, 0.82])
"""From the upper left, beside the viewer."""
_MOST_NUMBERED = 25
_DARK = (40, 40, 40)


@dataclass(frozen=True)
class _View:
    title: str
    down: int
    """The patient's axis, x, y or z, that runs down the picture. x runs to the right."""
    letter: str

    def turned(self, array: np.ndarray) -> np.ndarray:
        """A `[z, y, x]` array as `[depth, row, column]`."""
        return array[::-1].transpose(1, 0, 2) if self.down == 2 else array

    def place(self, grid: Grid, point: Sequence[float]) -> np.ndarray:
        z, y, x = grid.indices(point) + 0.5
        return np.array([x, grid.shape[0] - z if self.down == 2 else y]) * grid.spacing[0]


_VIEWS = (_View("From the front", 2, "H"), _View("From the feet", 1, "A"))


def three_d_views(case: Case) -> list[tuple[str, str]]:
    """The title and the SVG of each view. There are none of an erased organ."""
    organs = [each for each in case.structures() if each.kind == "organ" and each.region.array.any()]
    if not organs:
        return []
    corners = np.vstack([each.region.grid.corners for each in organs])
    grid = Grid.around(corners, max(np.ptp(corners, axis=0).max() / _VOXELS_ACROSS, 1.0), _MARGIN_MM)
    lesions = [each for each in case.lesions() if each.decision == "accepted"]
    outer = [(_share(each.region, grid, 1.3), each.colour) for each in organs]
    inner = [
        (_share(union(case.scan_grid, regions), grid, 0.7), colour)
        for is_target, colour in ((False, LESION_COLOUR), (True, drawing.TARGET_COLOUR))
        if (regions := [each.region for each in lesions if each.is_target == is_target])
    ]
    numbered = sorted(lesions, key=lambda each: (not each.is_target, -each.volume_ml))[:_MOST_NUMBERED]
    return [(view.title, _drawn(view, grid, outer, inner, numbered)) for view in _VIEWS]


def _share(region: Volume, grid: Grid, blur_voxels: float) -> np.ndarray:
    near = resample(region, hull(grid, [region.grid], 5 * grid.spacing[0]), fill=0.0)
    return reframe(smooth(near, blur_voxels * grid.spacing[0]), grid).array


def _drawn(
    view: _View,
    grid: Grid,
    outer: Sequence[tuple[np.ndarray, Colour]],
    inner: Sequence[tuple[np.ndarray, Colour]],
    numbered: Sequence[Lesion],
) -> str:
    # A lower level keeps a lesion of a few voxels in sight.
    (organ, cover), lesions = _layer(view, outer, 0.5), _layer(view, inner, 0.35) if inner else None
    picture = 255 + cover * (organ - 255)
    if lesions is not None:
        picture += (1 - _ORGAN_OVER_LESION) * lesions[1] * (lesions[0] - picture)
    size = np.array(picture.shape[1::-1]) * grid.spacing[0] / _ZOOM
    letter = size[0] / 26
    marks = [
        drawing.text((0.6 * letter, size[1] / 2), "R", letter),
        drawing.text((size[0] - 0.6 * letter, size[1] / 2), "L", letter),
        drawing.text((size[0] / 2, 0.6 * letter), view.letter, letter),
    ]
    taken = np.full((1, 2), np.inf)
    leaders = []
    for lesion in numbered:
        centre = view.place(grid, lesion.centre)
        # A number would hide a small lesion, so it stands beside it.
        place = _free_place(centre, taken, 1.3 * letter, beside=lesion.diameter_mm < 2 * letter)
        taken = np.vstack([taken, place])
        leaders.append(np.array([centre, place]))
        marks.append(drawing.text(place, str(lesion.id), letter))
    return drawing.svg(picture.astype(np.uint8), size, [drawing.lines(leaders, _DARK, 0.7), *marks], view.title)


def _layer(view: _View, parts: Sequence[tuple[np.ndarray, Colour]], level: float) -> tuple[np.ndarray, np.ndarray]:
    """The colour of the nearest surface at each pixel, and how much of the pixel it covers."""
    fields = [view.turned(share) for share, _ in parts]
    field = fields[0] if len(fields) == 1 else np.maximum.reduce(fields)
    peak = field.max(axis=0)
    # A ray that only grazes the surface is shaded where it comes nearest, so that the rim has a colour.
    levels = np.minimum(level, peak)
    first = np.maximum((field >= levels).argmax(axis=0), 1)
    rows, columns = np.indices(peak.shape)
    before, at = field[first - 1, rows, columns], field[first, rows, columns]
    weight = np.clip((levels - before) / np.maximum(at - before, 1e-6), 0, 1)
    outward = (1 - weight) * _outward(field, first - 1) + weight * _outward(field, first)
    lit = np.clip(np.tensordot(_LIGHT, outward / np.maximum(np.linalg.norm(outward, axis=0), 1e-9), 1), 0, 1)
    nearest = np.argmax([each[first, rows, columns] for each in fields], axis=0)
    shaded = np.array([colour for _, colour in parts])[nearest] * (0.38 + 0.62 * lit[..., None])
    shaded = np.minimum(shaded + 40 * lit[..., None] ** 25, 255)
    cover = np.clip(0.5 + _ZOOM * 2 * (_zoomed(peak) - level), 0, 1)
    return np.clip(np.dstack([_zoomed(shaded[..., channel]) for channel in range(3)]), 0, 255), cover[..., None]


def _outward(field: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """The field's slope at one depth of each ray: to the right, down and towards the viewer."""
    place, last = np.array([depth, *np.indices(depth.shape)]), np.subtract(field.shape, 1)[:, None, None]
    steps = np.array([(0, 0, 1), (0, 1, 0), (-1, 0, 0)])[..., None, None]
    return np.array([field[*np.clip(place - step, 0, last)] - field[*np.clip(place + step, 0, last)] for step in steps])


def _zoomed(values: np.ndarray) -> np.ndarray:
    from PIL import Image

    rows, columns = values.shape
    image = Image.fromarray(values.astype(np.float32))
    return np.asarray(image.resize((_ZOOM * columns, _ZOOM * rows), Image.Resampling.BICUBIC))


def _free_place(centre: np.ndarray, taken: np.ndarray, room: float, *, beside: bool) -> np.ndarray:
    """The first place on a spiral from the centre that is clear of the other numbers."""
    spiral = (centre + room * np.sqrt(n) * np.array([np.cos(2.4 * n), np.sin(2.4 * n)]) for n in count(int(beside)))
    return next(place for place in spiral if np.linalg.norm(taken - place, axis=1).min() >= room)
