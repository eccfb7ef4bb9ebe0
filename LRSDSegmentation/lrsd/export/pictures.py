"""Slices through a result, as a radiologist hangs them, whatever the order of the scan's axes."""

import io
import textwrap
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from lrsd.case.case import Case
from lrsd.case.structures import CANDIDATE_COLOUR, LESION_COLOUR
from lrsd.export.report import verdict_lines
from lrsd.geometry.regions import bounds, union
from lrsd.geometry.volume import Volume

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TILE = 400
"""Pixels along the side of a slice."""
DARKER, BRIGHTER = (40, 140, 255), (255, 60, 60)

_COLUMNS, _ROWS = 3, 2
_LINE = 24
_MOST_NAMED = 4
"""The legend has room for this many structures beside its fixed entries."""
_VERDICT_COLOURS = {"good": "#7fd88f", "doubtful": "#ffb020"}
_X, _Y, _Z = np.eye(3)
_PLANES = {"Axial": (_X, _Y, "R", "L"), "Coronal": (_X, -_Z, "R", "L"), "Sagittal": (_Y, -_Z, "A", "P")}
"""The directions that run to the right and down the picture, and the letters for its two sides."""


@dataclass(frozen=True)
class _View:
    plane: str
    through: np.ndarray
    shows_map: bool = False


def picture(case: Case, sparse: Volume) -> bytes:
    """A PNG of six slices with the outlines and `sparse`, the case's lesion map, under its figures and verdict."""
    from matplotlib.figure import Figure

    lines = [(line, "white") for line in _summary(case)]
    lines += [(line, _VERDICT_COLOURS[case.verdict.level]) for line in verdict_lines(case)]
    lines = [(part, colour) for line, colour in lines for part in textwrap.wrap(line, 125, max_lines=3)]
    width, slices_top = _COLUMNS * TILE, _LINE + _ROWS * TILE
    figure = Figure((width / 100, (slices_top + _LINE * (len(lines) + 0.5)) / 100), dpi=100, facecolor="black")
    for row, (line, colour) in enumerate(reversed(lines)):
        _write(figure, 10, slices_top + _LINE * (row + 0.5), line, colour, size=12)
    _draw_slices(figure, case, sparse)

    legend = [(each.name[:20], each.colour) for each in case.structures() if each.kind in ("organ", "segment")][
        :_MOST_NAMED
    ]
    legend += [("Lesion candidate", CANDIDATE_COLOUR), ("Accepted lesion", LESION_COLOUR)]
    legend += [("Map: darker than healthy", DARKER), ("Map: brighter", BRIGHTER)]
    starts = np.cumsum([0, *(len(name) + 4 for name, _ in legend)])
    for start, (name, rgb) in zip(starts, legend, strict=False):
        _write(figure, 10 + start * width / starts[-1], _LINE / 2, f"■ {name}", "#{:02x}{:02x}{:02x}".format(*rgb))
    png = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(png, format="png", dpi=100, facecolor="black", pil_kwargs={"compress_level": 1})
    return png.getvalue()


def _summary(case: Case) -> list[str]:
    lines = [f"{case.label[:100]} ({case.status})"]
    for organ in case.measurements():
        lines.append(
            f"{organ.title}: {organ.volume_ml:.0f} ml. Accepted lesions: {organ.lesion_count} "
            f"({organ.lesion_ml:.1f} ml). Candidates: {organ.candidate_count} ({organ.candidate_ml:.1f} ml). "
            f"Burden: {organ.burden_text}."
        )
    return lines


def _draw_slices(figure: "Figure", case: Case, sparse: Volume) -> None:
    mask = case.mask()
    corners = mask.grid.cropped(bounds(mask.array)).corners
    low, high = corners.min(axis=0), corners.max(axis=0)
    middle, side = (low + high) / 2, float((high - low).max()) + 40
    shown = [lesion for lesion in case.lesions() if lesion.decision != "rejected"]
    largest = max(shown, key=lambda lesion: (lesion.decision == "accepted", lesion.volume_ml), default=None)
    focus = np.array(largest.centre) if largest else np.median(case.fits[0].landmarks, axis=0)
    views = [_View("Axial", low + share * (high - low)) for share in (0.8, 0.55, 0.3)]
    views += [_View("Axial", focus, shows_map=True), _View("Coronal", focus), _View("Sagittal", focus)]
    outlined = [(each.region, each.colour) for each in case.structures() if each.kind in ("organ", "segment")]
    for decision, colour in (("candidate", CANDIDATE_COLOUR), ("accepted", LESION_COLOUR)):
        outlined.append((union(case.scan_grid, [each.region for each in shown if each.decision == decision]), colour))

    mosaic = np.zeros((_ROWS * TILE, _COLUMNS * TILE, 3), np.uint8)
    steps = np.linspace(-side / 2, side / 2, TILE)
    for number, view in enumerate(views):
        right, down, *letters = _PLANES[view.plane]
        normal = np.abs(np.cross(right, down))
        # On a slice of the scan, since between thick ones the outline would not be that of the picture.
        through = case.ct.grid.points(np.round(case.ct.grid.indices(view.through)))
        centre = middle + normal * ((through - middle) @ normal)
        points = centre + steps[:, None, None] * down + steps[:, None] * right
        tile = np.repeat(grey_levels(case, points)[..., None], 3, axis=-1)
        if view.shows_map:
            values = sample(sparse, points)[..., None]
            strength = 0.75 * np.sqrt(np.clip(np.abs(values) / _full_colour_hu(case), 0, 1))
            tile += strength * (np.where(values < 0, DARKER, BRIGHTER) - tile)
        for region, colour in outlined:
            if _is_cut(region, normal, centre):
                tile[_outline(sample(region, points, order=0) > 0)] = colour
        row, column = divmod(number, _COLUMNS)
        mosaic[row * TILE : (row + 1) * TILE, column * TILE : (column + 1) * TILE] = tile
        left, top = column * TILE, _LINE + (_ROWS - row) * TILE
        title = f"{view.plane}, {'xyz'[normal.argmax()]} = {centre @ normal:.0f} mm"
        _write(figure, left + 6, top - 12, title + (", lesion map" if view.shows_map else ""), "white")
        for x, letter in zip((left + 6, left + TILE - 16), letters, strict=True):
            _write(figure, x, top - TILE / 2, letter, "white")
    figure.figimage(mosaic, 0, _LINE, origin="upper", zorder=-1)


def _is_cut(region: Volume, normal: np.ndarray, point: np.ndarray) -> bool:
    """Whether a plane meets the region's box."""
    heights, slack = (region.grid.corners - point) @ normal, max(region.grid.spacing)
    return bool(heights.min() - slack <= 0 <= heights.max() + slack)


def _full_colour_hu(case: Case) -> float:
    low, high = case.fits[0].organ.window
    return (high - low) / 4


def display_window(case: Case) -> tuple[float, float]:
    """In HU. It is wider than the model's, so that an enhanced organ is not washed out."""
    low, high = case.fits[0].organ.window
    return low - 0.1 * (high - low), high + 0.3 * (high - low)


def grey_levels(case: Case, points: np.ndarray) -> np.ndarray:
    """The CT at these points, from 0 to 255."""
    low, high = display_window(case)
    return 255 * np.clip((sample(case.ct, points, fill=low) - low) / (high - low), 0, 1)


def sample(volume: Volume, points: np.ndarray, order: int = 1, fill: float = 0.0) -> np.ndarray:
    indices = np.moveaxis(volume.grid.indices(points), -1, 0)
    return ndimage.map_coordinates(volume.array, indices, np.float32, order, "grid-constant", fill, prefilter=False)


def _outline(region: np.ndarray) -> np.ndarray:
    return region & ~ndimage.binary_erosion(region, np.ones((3, 3)))


def _write(figure: "Figure", x: float, y: float, text: str, colour: str, size: float = 10) -> None:
    """Plain text, at a place in pixels from the lower left corner."""
    backing = {"facecolor": "black", "edgecolor": "none", "alpha": 0.6, "pad": 1.5}
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    width, height = figure.get_size_inches() * 100
    figure.text(x / width, y / height, printable, color=colour, size=size, va="center", bbox=backing, parse_math=False)
