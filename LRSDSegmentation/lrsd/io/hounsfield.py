"""Telling Hounsfield units from other values, and bringing them to one form."""

import numpy as np
from scipy import ndimage

from lrsd.errors import InputError

AIR = -1024
"""The lowest value kept. Scanners pad their field of view with anything below it."""
Rescale = tuple[float, float]
"""The slope and intercept that turn stored values into HU."""

_HIGHEST = np.iinfo(np.int16).max
_SAMPLES_PER_AXIS = 64
_LARGEST_HOLE = 0.01
"""As a share of a slice."""
_NO_NUMBERS = "Whole slices or large holes in the scan hold no numbers (NaN). Give the original CT."


def sample(array: np.ndarray) -> np.ndarray:
    """Voxels spread evenly through the array, enough for its histogram."""
    return array[tuple(slice(None, None, max(1, size // _SAMPLES_PER_AXIS)) for size in array.shape)]


def check_units(array: np.ndarray, rescale: Rescale = (1.0, 0.0)) -> None:
    """Refuse values that lack the marks of a body in CT: soft tissue near 0, and fat or air below it."""
    values = sample(array).astype(np.float64) * rescale[0] + rescale[1]
    values = values[np.isfinite(values)]
    if values.size == 0 or values.min() == values.max():
        raise InputError("The image is blank: it holds one value or none. Export the CT again.")
    if values.min() >= 0 and _is_piecewise_constant(array):
        raise InputError("The image is a label map, not a CT in Hounsfield units. Give the CT that it was drawn on.")

    def count(low: float, high: float) -> int:
        return int(np.count_nonzero((values >= low) & (values <= high)))

    measured, fat_or_air = count(-1100, np.inf), count(-1100, -30)
    # Without its intercept, air passes for water and the whole body for bone.
    shifted = count(700, 1400) > max(fat_or_air, 0.02 * measured)
    if shifted or fat_or_air <= 0.005 * measured or count(-200, 300) <= 0.02 * measured:
        raise InputError(
            f"The values are not Hounsfield units: they run from {values.min():.5g} to {values.max():.5g}, where a CT "
            "has air near -1000, fat near -100 and soft tissue near 40. This may be an MRI, or a CT that was "
            "normalised, narrowly windowed or saved without its rescale intercept. Give the original CT."
        )


def _is_piecewise_constant(array: np.ndarray) -> bool:
    here, beside = sample(array[:, :, :-1]), sample(array[:, :, 1:])
    labelled = here > 0
    return bool(np.count_nonzero(labelled & (here == beside)) > 0.7 * np.count_nonzero(labelled))


def whole_units(values: np.ndarray, rescale: Rescale = (1.0, 0.0)) -> np.ndarray:
    """One slice as int16 HU, with padding as air."""
    units = values.astype(np.float32)
    units *= rescale[0]
    units += rescale[1]
    return np.rint(units.clip(AIR, _HIGHEST, out=units), out=units).astype(np.int16)


def as_hounsfield(array: np.ndarray, rescale: Rescale = (1.0, 0.0)) -> tuple[np.ndarray, int]:
    """The volume as int16 HU, and how many voxels held no number. It is copied only if it must change."""
    if array.dtype == np.int16 and rescale == (1, 0):
        return _without_high_padding(array if array.min() >= AIR else np.maximum(array, AIR)), 0
    units, unknown, measured = np.empty(array.shape, np.int16), 0, []
    for k, plane in enumerate(array):
        missing = int(np.count_nonzero(~np.isfinite(plane))) if array.dtype.kind == "f" else 0
        units[k] = whole_units(_patched(plane) if missing else plane, rescale)
        unknown += missing
        if missing < plane.size:
            measured.append(k)
    if len(measured) <= measured[-1] - measured[0]:
        raise InputError(_NO_NUMBERS)
    return _without_high_padding(units), unknown


def _without_high_padding(units: np.ndarray) -> np.ndarray:
    """Negative padding that was stored as unsigned comes out as the highest value, and fills the corners."""
    corners = units[tuple(slice(None, None, max(1, size - 1)) for size in units.shape)]
    return np.where(units == _HIGHEST, np.int16(AIR), units) if np.mean(corners == _HIGHEST) >= 0.5 else units


def _patched(plane: np.ndarray) -> np.ndarray:
    """Small holes are interpolated along their rows. What reaches the slice's edge is padding."""
    known = np.isfinite(plane)
    patched = np.where(known, plane, -np.inf).ravel()
    holes, count = ndimage.label(~known)
    is_inner = np.ones(count + 1, bool)
    is_inner[np.concatenate([[0], holes[0], holes[-1], holes[:, 0], holes[:, -1]])] = False
    inner = np.flatnonzero(is_inner[holes])
    if len(inner):
        if np.bincount(holes.flat[inner]).max() > _LARGEST_HOLE * plane.size:
            raise InputError(_NO_NUMBERS)
        patched[inner] = np.interp(inner, np.flatnonzero(known), plane[known])
    return patched.reshape(plane.shape)
