"""Telling a mistyped point from the far side of a large tumour. Both may lie far from the organ.

The body wall is a ring of muscle and bone. From within it, nearly every ray in the axial plane meets such tissue. From
the fat under the skin, or from the air, those that point outwards meet none. A point in the wall's own muscle, or in an
arm, is known by the fat and bone that the organ would have to take in to reach it.
"""

import numpy as np
from scipy import ndimage

from lrsd.geometry.masks import components, dilated
from lrsd.geometry.regions import hull, nearest_voxel, reframe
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
_FAR_MM = 24.0
"""A point that is nearer to the organ makes a bump at most, and is not judged by what it takes in."""
_FAT_HU, _BONE_HU = (-200.0, -30.0), 250.0
_UNDER_ORGAN_HU = 50.0
"""A fatty liver is itself nearly as dark as fat."""
_MOST_FAT_AND_BONE, _MOST_IN_THREAD = 0.15, 0.06
_THREAD_MM2 = 150.0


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


def crosses_fat_or_bone(
    ct: Volume, added: Volume, found: Volume, point: Triple, gap_mm: float, organ_hu: float
) -> bool:
    """Whether the voxels that a point adds, `gap_mm` from the organ, hold more of those than a lobe or a mass does.

    Or whether a layer of them parts the point from what was `found`: the organ and its lesions.
    """
    places = added.grid.points(np.argwhere(added.array))
    length = min(gap_mm, float(np.linalg.norm(places - point, axis=1).max(initial=0)))
    if length < _FAR_MM:
        return False
    near = reframe(ct, hull(ct.grid, [added.grid], max(ct.grid.spacing)))
    foreign, taken = fat_or_bone(near.array, organ_hu), reframe(added, near.grid).array
    is_thread = 1000 * len(places) * added.grid.voxel_ml / length < _THREAD_MM2
    if foreign[taken].mean() > (_MOST_IN_THREAD if is_thread else _MOST_FAT_AND_BONE):
        return True
    held = reframe(found, near.grid).array
    reach = np.ceil(_LEEWAY_MM / np.array(near.grid.spacing[::-1])).astype(int)
    pieces = components(dilated(held | (taken & ~foreign), reach))
    return not np.isin(pieces[nearest_voxel(near.grid, point)], pieces[held]).any()


def fat_or_bone(hu: np.ndarray, organ_hu: float) -> np.ndarray:
    fattest = _FAT_HU[1] if organ_hu < _FAT_HU[0] else min(_FAT_HU[1], organ_hu - _UNDER_ORGAN_HU)
    # Where lung meets tissue, a voxel that holds some of each has the HU of fat.
    return ((ndimage.minimum_filter(hu, 3) > _FAT_HU[0]) & (hu < fattest)) | (hu > _BONE_HU)


def _open_share(ct: Volume, place: np.ndarray) -> float:
    """The share of axial rays that meet no wall."""
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles), np.zeros(_RAYS)], axis=1)
    rays = place + np.arange(0, _RAY_MM, _STEP_MM)[:, None, None] * directions
    dense = (ct.at(rays) > _TISSUE_HU) & ct.grid.contains(rays)
    walls = ndimage.binary_erosion(dense, np.ones((_WALL_STEPS, 1)))
    return float(np.mean(~walls.any(axis=0)))
