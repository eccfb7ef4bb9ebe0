"""Telling a mistyped point from the far side of a large tumour. Both may lie far from the organ.

The body wall is a ring of muscle and bone. From within it, nearly every ray in the axial plane meets such tissue.
From the fat under the skin, or from the air, those that point outwards meet none.
"""

import numpy as np
from scipy import ndimage

from lrsd.geometry.volume import Triple, Volume

_STEP_MM = 1.5
_TISSUE_HU = -20.0
"""Muscle, bone and organs lie above this, and fat and air below."""
_AIR_HU = -500.0
_WALL_STEPS = 3
"""Skin and the scanner's table are thinner than this many steps."""
_LEEWAY_MM = 3.0
_RAYS, _RAY_MM = 48, 300.0
_OPEN_SHARE = 0.3


def is_beyond_body_wall(ct: Volume, point: Triple, start: np.ndarray) -> bool:
    """Whether the way from `start`, on the organ's border, to `point` comes out on the far side of the wall."""
    length = float(np.linalg.norm(point - start))
    along = np.linspace(0, length, int(length / _STEP_MM) + 2)
    way = start + along[:, None] * (point - start) / max(length, 1e-6)
    hu = ct.at(way)
    dense = (hu > _TISSUE_HU) & (along > _LEEWAY_MM)
    left_tissue = along > np.maximum.accumulate(np.where(dense, along, 0)) + _LEEWAY_MM
    in_open_air = (hu < _AIR_HU) & np.maximum.accumulate((hu > _AIR_HU) & (along > _LEEWAY_MM))
    suspects = way[(np.maximum.accumulate(dense) & left_tissue) | in_open_air]
    return any(_open_share(ct, place) >= _OPEN_SHARE for place in suspects[::-2])


def _open_share(ct: Volume, place: np.ndarray) -> float:
    """The share of axial rays that meet no wall."""
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles), np.zeros(_RAYS)], axis=1)
    rays = place + np.arange(0, _RAY_MM, _STEP_MM)[:, None, None] * directions
    dense = (ct.at(rays) > _TISSUE_HU) & ct.grid.contains(rays)
    walls = ndimage.binary_erosion(dense, np.ones((_WALL_STEPS, 1)))
    return float(np.mean(~walls.any(axis=0)))
