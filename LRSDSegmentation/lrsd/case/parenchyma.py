"""An organ's own tissue: its HU without lesions and vessels and, for a lung, the share that is emphysema-like."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lrsd.case.case import Case
from lrsd.case.measurements import Measurement
from lrsd.geometry.regions import coarser_grid, hull, reframe, stamp, values_in
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Volume

LOW_ATTENUATION_HU = -950
_LUNG_VESSEL_HU = -500.0
_VESSEL_SPREADS = 2.5
"""In a solid organ a vessel is brighter or darker, as the phase and the fat have it, by this many deviations."""
_VOXEL_MM = 2.0
_RIM_VOXELS = 2
_LEAST_ML = 1.0


@dataclass(frozen=True)
class Parenchyma:
    tumour_free_ml: float
    """The organ without its accepted lesions."""
    parenchyma_hu: float | None
    """The mean without vessels, lesions, undecided candidates and the rim. None if under 1 ml is left."""
    low_attenuation_percent: float | None
    """For a lung, the share of `tumour_free_ml` under -950 HU, on the scan's own voxels."""


def parenchyma(case: Case) -> tuple[Parenchyma, ...]:
    """One for each organ."""
    return tuple(_measured(case, organ) for organ in case.measurements())


def parenchyma_lines(case: Case) -> list[str]:
    """A sentence for each organ."""
    lines = []
    for fit, tissue in zip(case.fits, parenchyma(case), strict=True):
        parts = [f"{tissue.tumour_free_ml:.0f} ml"]
        if tissue.parenchyma_hu is not None:
            parts.append(f"parenchyma {tissue.parenchyma_hu:.0f} HU without vessels")
        if tissue.low_attenuation_percent is not None:
            parts.append(f"{tissue.low_attenuation_percent:.1f} % under {LOW_ATTENUATION_HU} HU")
        lines.append(f"{fit.organ.title} without accepted lesions: {', '.join(parts)}.")
    return lines


def _measured(case: Case, organ: Measurement) -> Parenchyma:
    whole, holds_air = case.organ_masks()[organ.value - 1], case.fits[organ.value - 1].organ.holds_air
    tissue = reframe(whole, hull(case.ct.grid, [whole.grid], _VOXEL_MM))
    for accepted in case.corrections.accepted:
        stamp(tissue, accepted.region, False)
    low = None
    if holds_air and (hu := values_in(case.ct, tissue)).size:
        low = 100 * np.count_nonzero(hu < LOW_ATTENUATION_HU) / hu.size
    for lesion in case.lesions():
        if lesion.decision == "candidate":
            stamp(tissue, lesion.region, False)
    return Parenchyma(organ.volume_ml - organ.lesion_ml, _mean_hu(case.ct, tissue, holds_air=holds_air), low)


def _mean_hu(ct: Volume, tissue: Volume, *, holds_air: bool) -> float | None:
    """Vessels are found on a denoised copy, so that noise does not bias the mean."""
    grid = coarser_grid(tissue.grid, _VOXEL_MM)
    inner = ndimage.binary_erosion(resample(tissue, grid).array > 0.5, iterations=_RIM_VOXELS)
    if not inner.any():
        return None
    hu = resample(ct, grid)
    if holds_air:
        vessels = hu.array > _LUNG_VESSEL_HU
    else:
        denoised = smooth(hu, _VOXEL_MM * 0.75).array
        deviation = np.abs(denoised - np.median(denoised[inner]))
        vessels = deviation > _VESSEL_SPREADS * max(1.4826 * float(np.median(deviation[inner])), 1.0)
    values = hu.array[inner & ~ndimage.binary_dilation(vessels & inner)]
    return float(values.mean(dtype=float)) if values.size * grid.voxel_ml >= _LEAST_ML else None
