"""A slice of a mask as closed polygons that every way of filling them turns back into the same pixels.

Readers differ on nested polygons: some join them, and some take one from the other. So none is nested here. A hole is
tied to the polygon around it by a channel of no width (DICOM's keyhole), and an island in a hole stands by itself.
"""

import numpy as np

_INSET = 0.02
"""In pixels. Just within the pixels' edges, a vertex that a reader rounds still falls on a pixel of the mask."""
_BESIDE_CENTRES = 0.25
"""A channel passes this far from the pixel centres, which would otherwise lie on an edge."""


def keyhole_polygons(plane: np.ndarray) -> list[np.ndarray]:
    """One `[n, (row, column)]` polygon for each piece of a boolean image whose pixels share sides."""
    from contourpy import LineType, contour_generator

    padded = np.pad(plane, 1)
    lines = contour_generator(z=padded.astype(float), line_type=LineType.Separate).lines(0.5 + _INSET)
    # From the bottom up, so that a hole is complete before it is tied to the line above it.
    loops = sorted((np.asarray(line)[:-1, ::-1] for line in lines), key=lambda loop: -loop[:, 0].min())
    tied: dict[tuple[int, int], np.ndarray] = {}
    polygons = []
    for loop in loops:
        # A loop's highest vertex lies between two rows, and the mask is above that of a hole.
        top = int(loop[:, 0].argmin())
        row, column = int(loop[top, 0]), round(loop[top, 1])
        whole = _with_holes(np.roll(loop, -top, axis=0), tied)
        if not padded[row, column]:
            polygons.append(_corners(whole) - 1)
            continue
        first = int(np.flatnonzero(~padded[:row, column])[-1]) + 1
        channel = np.array([[first, column + _BESIDE_CENTRES], [row, column + _BESIDE_CENTRES]])
        tied[2 * first - 1, 2 * column] = np.vstack([channel, whole, whole[:1], channel[::-1]])
    return polygons


def _with_holes(loop: np.ndarray, tied: dict[tuple[int, int], np.ndarray]) -> np.ndarray:
    """`tied` has the way round each hole, by the vertex that it hangs from, counted in half pixels."""
    if not tied:
        return loop
    parts, done = [], 0
    for index, (row, column) in enumerate(np.rint(2 * loop).astype(int).tolist()):
        if (hole := tied.pop((row, column), None)) is not None:
            parts += [loop[done : index + 1], hole]
            done = index
    return np.vstack([*parts, loop[done:]])


def _corners(polygon: np.ndarray) -> np.ndarray:
    """Without the vertices that repeat, or that lie on a straight stretch."""
    polygon = polygon[(polygon != np.roll(polygon, 1, axis=0)).any(axis=1)]
    before, after = polygon - np.roll(polygon, 1, axis=0), np.roll(polygon, -1, axis=0) - polygon
    return polygon[np.abs(before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0]) > 1e-9]
