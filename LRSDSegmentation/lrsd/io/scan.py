"""The one check that every scan passes, whether it comes from a file, from Slicer or from Python."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from lrsd.errors import InputError
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.hounsfield import AIR, Rescale, as_hounsfield, check_units, sample, whole_units
from lrsd.io.limits import EXTENT_MM, MAX_GAP_MM, MAX_SPACING_MM, check_shape
from lrsd.io.stacking import Gap, grid_of, unsheared
from lrsd.io.voxel_size import VoxelSize, check_voxel_size, valid_voxel_size
from lrsd.organs import Organ


@dataclass(frozen=True)
class Scan:
    volume: Volume
    """Whole HU as int16, with padding as air. On the grid as given, unless a note names another."""
    notes: tuple[str, ...] = ()
    """What was done to the scan, as sentences for the report."""
    gaps: tuple[Gap, ...] = ()
    """Where missing slices were interpolated."""

    def checked(self, voxel_size: VoxelSize | None = None) -> "Scan":
        return checked_scan(self.volume, notes=self.notes, gaps=self.gaps, voxel_size=voxel_size)


def checked_scan(
    volume: Volume,
    *,
    rescale: Rescale = (1.0, 0.0),
    notes: tuple[str, ...] = (),
    gaps: tuple[Gap, ...] = (),
    voxel_size: VoxelSize | None = None,
) -> Scan:
    """`volume` as a scan that the engine can use, or an `InputError`. The caller's array is never changed.

    `voxel_size` confirms the volume's own, or takes its place.
    """
    check_shape(volume.array.shape)
    if volume.array.dtype.kind not in "biuf":
        raise InputError("The image holds colours or vectors, not one value a voxel. Give the original CT.")
    array = volume.array.reshape(volume.array.shape[-3:])
    grid = grid_of(array.shape, volume.grid.steps, np.array(volume.grid.origin))
    if voxel_size is not None and not np.allclose(size := valid_voxel_size(voxel_size), grid.spacing, atol=0):
        notes += (f"The voxel size was given as {_shown(size)} mm, in place of the header's {_shown(grid.spacing)}.",)
        stretch = size[2] / grid.spacing[2]
        grid, gaps = replace(grid, spacing=size), tuple((start * stretch, end * stretch) for start, end in gaps)
    _check_size(grid)
    check_units(array, rescale)
    if voxel_size is None:
        check_voxel_size(grid)
    array, unknown = as_hounsfield(array, rescale)
    if unknown:
        notes += (
            f"{unknown:,} voxel(s) held no number and were interpolated or, outside the field of view, set to air.",
        )
    upright, resampled = unsheared(Volume(array, grid))
    return Scan(upright, notes + resampled, gaps)


def _shown(lengths: Iterable[float]) -> str:
    return " x ".join(f"{length:.4g}" for length in lengths)


def _check_size(grid: Grid) -> None:
    extent = np.multiply(grid.shape[::-1], grid.spacing)
    if max(grid.spacing) > MAX_SPACING_MM or extent.min() < EXTENT_MM[0] or extent.max() > EXTENT_MM[1]:
        voxel, whole = _shown(grid.spacing), _shown(extent)
        raise InputError(
            f"The voxel size is out of range: voxels of {voxel} mm make a scan of {whole} mm. Voxels may measure up "
            f"to {MAX_SPACING_MM:g} mm, and the scan {EXTENT_MM[0]:g} to {EXTENT_MM[1]:g} mm. "
            "Check the spacing and its unit, or give a series with thinner slices."
        )


def check_window(scan: Scan, organ: Organ) -> None:
    """Refuse a scan that was clipped to a window which lacks values that the organ's model needs."""
    values = sample(scan.volume.array)
    values = values[values > AIR]
    darkest, brightest = np.percentile(values, [0.05, 99.95])
    # Every body has fat and air around it, but a small field may well lack anything bright.
    is_saturated = np.mean(values >= brightest - 1) > 0.003
    slack = 0.05 * (organ.window[1] - organ.window[0])
    # What is brighter than both the organ and its lesions is merely "not organ", however bright.
    brightest_tissue = max(organ.healthy_hu[1], (organ.lesion_hu or organ.window)[1])
    low, high = organ.window[0] + slack, min(organ.window[1] - slack, brightest_tissue)
    if darkest > low or (is_saturated and brightest < high):
        raise InputError(
            f"The scan seems clipped to a window: it holds {darkest:.0f} to {brightest:.0f} HU, and the "
            f"{organ.title.lower()} model needs {low:.0f} to {high:.0f} HU. Give the CT with its full range of values."
        )


def check_gaps(scan: Scan, landmarks: np.ndarray) -> None:
    """Refuse a result whose surface reaches into a long stretch of missing slices."""
    grid = scan.volume.grid
    depths = grid.indices(landmarks)[..., 0] * grid.spacing[2]
    for start, end in scan.gaps:
        # An organ that ends at a gap may go on within it.
        touches = depths.min() < end + grid.spacing[2] and depths.max() > start - grid.spacing[2]
        if touches and end - start > MAX_GAP_MM + 0.1:
            raise InputError(
                f"Slices are missing within the organ: a gap of {end - start:.0f} mm, where at most "
                f"{MAX_GAP_MM:g} mm is interpolated. Export the whole series again."
            )


def along_patient_axes(volume: Volume) -> np.ndarray:
    """A view of the array whose axes run as nearly as they can to superior, posterior and left."""
    cosines = (volume.grid.steps / np.array(volume.grid.spacing)[::-1, None])[:, ::-1]
    axes = max(permutations(range(3)), key=lambda order: np.abs(cosines[order, range(3)]).sum())
    return np.flip(volume.array.transpose(axes), tuple(n for n, axis in enumerate(axes) if cosines[axis, n] < 0))


def fingerprint(volume: Volume) -> str:
    """A hash of a scan's values and place, whatever its axis order, type or padding. It holds no header field."""
    array = along_patient_axes(volume)
    # The odd offset keeps round figures, which headers are full of, away from the edges of the millimetre bins.
    place = np.floor(np.array([volume.grid.corners.min(axis=0), volume.grid.corners.max(axis=0)]) + 0.38197)
    digest = hashlib.sha256(np.array([*array.shape, *place.ravel()], "<i8").tobytes())
    digest.update(whole_units(np.nan_to_num(sample(array), nan=AIR)).astype("<i2").tobytes())
    return digest.hexdigest()
