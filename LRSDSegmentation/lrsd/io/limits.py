"""How large an input may be. The limits lie above what scanners make, and are checked before anything is loaded."""

import math
from collections.abc import Iterable

from lrsd.errors import InputError

MAX_VOXELS = 1_200_000_000
MAX_ARCHIVE_BYTES = 8 * 10**9
MAX_FILES = 50_000
MIN_SLICES = 5
MAX_SPACING_MM = 15.0
EXTENT_MM = (10.0, 3000.0)
MAX_GAP_MM = 10.0


def check_shape(shape: Iterable[int]) -> None:
    """Refuse what is no single volume, or too large a one. `shape` is in array order, so frames come first."""
    sizes = [int(size) for size in shape]
    shown = " x ".join(map(str, sizes[::-1]))
    if math.prod(sizes) > MAX_VOXELS:
        raise InputError(
            f"The image is too large: {shown} voxels, where the limit is {MAX_VOXELS:,}. "
            "Crop it to the chest or abdomen, or export thicker slices."
        )
    if len(sizes) < 3 or min(sizes[-3:]) < MIN_SLICES:
        raise InputError(
            f"The image is 2-D, or nearly so ({shown} voxels). "
            f"Give the whole CT volume, of at least {MIN_SLICES} slices."
        )
    if math.prod(sizes[:-3]) != 1:
        raise InputError(
            f"The image is 4-D, with {math.prod(sizes[:-3])} frames or RGB channels. "
            "Save the one that you want as a 3-D volume."
        )
