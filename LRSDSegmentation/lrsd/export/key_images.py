"""A lesion's key image: the slice on which it was measured, with its outline and its calipers."""

import numpy as np

from lrsd.case.case import Case
from lrsd.case.lesions import Lesion
from lrsd.export import drawing
from lrsd.export.pictures import grey_levels, sample
from lrsd.geometry.calipers import axial_axis
from lrsd.geometry.volume import Grid

_LEAST_SIDE_MM, _SIDE_IN_DIAMETERS = 100.0, 1.5
_MOST_PIXELS = 200
_LONG_COLOUR, _SHORT_COLOUR = (255, 230, 0), (0, 220, 255)
_OUTLINE_COLOUR = (0, 200, 70)
"""The lesions' own green is too pale for a line on an enhanced liver."""
_WHITE = (255, 255, 255)
_SCALE_MM = 20


def key_image(case: Case, lesion: Lesion) -> str:
    """As SVG, hung as a radiologist would: the patient's right is on the left, and the front is at the top."""
    from contourpy import contour_generator

    calipers, axes = lesion.calipers, _slice_axes(case.scan_grid)
    centre, side = np.array(calipers.long.middle), max(_LEAST_SIDE_MM, _SIDE_IN_DIAMETERS * lesion.diameter_mm)
    count = min(_MOST_PIXELS, round(1.2 * side / min(case.scan_grid.spacing)))
    steps = (np.arange(count) + 0.5) * side / count
    points = centre + (steps - side / 2)[:, None, None] * axes[1] + (steps - side / 2)[:, None] * axes[0]

    def placed(lps: object) -> np.ndarray:
        return (np.array(lps) - centre) @ axes.T + side / 2

    corners = placed(lesion.region.grid.corners)
    reach = 2 * max(case.scan_grid.spacing)
    columns, rows = (np.abs(steps - each.mean()) < np.ptp(each) / 2 + reach for each in corners.T)
    marks = []
    if rows.sum() > 1 and columns.sum() > 1:
        share = sample(lesion.region, points[rows][:, columns])
        outline = contour_generator(steps[columns], steps[rows], share).lines(0.5)
        marks.append(drawing.lines(list(map(np.asarray, outline)), _OUTLINE_COLOUR, 0.8, "outline"))
    for name, caliper, colour in (("short", calipers.short, _SHORT_COLOUR), ("long", calipers.long, _LONG_COLOUR)):
        marks.append(drawing.lines(_with_ticks(placed([caliper.start, caliper.end]), side / 70), colour, 1.1, name))
    bar = np.array([[0.95 * side - _SCALE_MM, 0.95 * side], [0.95 * side, 0.95 * side]])
    marks += [
        drawing.lines(_with_ticks(bar, side / 120), _WHITE, 1),
        drawing.text((min(bar[:, 0].mean(), 0.88 * side), 0.9 * side), f"{_SCALE_MM} mm", side / 19),
        drawing.text((0.11 * side, 0.09 * side), str(lesion.id), side / 9),
        drawing.text((0.04 * side, side / 2), "R", side / 17),
        drawing.text((side / 2, 0.04 * side), "A", side / 17),
    ]
    pixels = grey_levels(case, points).astype(np.uint8)
    return drawing.svg(pixels, np.array([side, side]), marks, f"Lesion {lesion.id}")


def _slice_axes(grid: Grid) -> np.ndarray:
    """The directions that run to the right and down, within the scan's own slices, even if those are tilted."""
    normal = np.cross(*np.delete(grid.steps, axial_axis(grid), axis=0))
    normal *= np.sign(normal[2]) / np.linalg.norm(normal)
    right = np.cross([0.0, 1.0, 0.0], normal)
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(normal, right)])


def _with_ticks(ends: np.ndarray, tick_mm: float) -> list[np.ndarray]:
    along = ends[1] - ends[0]
    across = np.array([-along[1], along[0]]) * tick_mm / max(float(np.linalg.norm(along)), 1e-6)
    return [ends, *(np.array([end - across, end + across]) for end in ends)]
