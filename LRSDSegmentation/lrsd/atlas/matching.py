"""Comparing an atlas with a scan, given a warp from the scan's voxels to the atlas's space."""

from collections.abc import Sequence

import numpy as np

from lrsd.atlas.lesions import noise_level, without_lesions
from lrsd.atlas.likelihood import Gaussian
from lrsd.atlas.model import Atlas, LabelledImage
from lrsd.geometry.resampling import smooth
from lrsd.geometry.volume import Volume
from lrsd.geometry.warps import Warp, landmark_warp
from lrsd.solvers.column import fit_column

_RIDGE = 10.0
"""Neighbouring voxels vary together, so many samples count as one."""
_THINNED = (slice(None, None, 2),) * 3


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Normalised cross-correlation; 0 where either is flat."""
    first, second = (values.ravel() - values.mean(dtype=np.float32) for values in (first, second))
    return float(first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-6))


class Match:
    """An eighth of a scan's voxels, each paired with the nearest voxel of the atlas."""

    def __init__(self, atlas: Atlas, image: Volume, warp: Warp, level_hu: float) -> None:
        self.atlas, self.image, self.warp, self.level_hu = atlas, image, warp, level_hu
        indices = np.round(atlas.grid.indices(warp.points[_THINNED])).astype(int)
        self.covered = np.all((indices >= 0) & (indices < atlas.grid.shape), axis=-1)
        self._voxels = np.ravel_multi_index(tuple(indices[self.covered].T), atlas.grid.shape)
        self.values = self.sample(image.array)

    def sample(self, array: np.ndarray) -> np.ndarray:
        """The paired voxels of an array on the scan's grid."""
        return array[_THINNED][self.covered]

    def paired(self, member: LabelledImage) -> tuple[np.ndarray, np.ndarray]:
        """A member's image, at the scan's level, and its label at the paired voxels."""
        image, label = self.atlas.volumes(member, self.level_hu)
        return image.array.ravel()[self._voxels], label.array.ravel()[self._voxels]

    def paired_modes(self) -> np.ndarray:
        return self.atlas.fine_modes.reshape(-1, self.atlas.template.array.size)[:, self._voxels]

    def ranked(self, members: Sequence[LabelledImage]) -> list[int]:
        """The members' numbers, the most similar first."""
        return sorted(range(len(members)), key=lambda n: -correlation(self.paired(members[n])[0], self.values))

    def low_rank(self, mean: LabelledImage, coefficients: np.ndarray) -> Volume:
        """The atlas image of these mode coefficients, on the scan's grid."""
        image = self.atlas.volumes(mean, self.level_hu)[0]
        return self.warp.pull(image.with_array(image.array + np.tensordot(coefficients, self.atlas.fine_modes, 1)))

    def corrected(self, mean: LabelledImage, prior: Volume) -> Volume:
        """The lesion-corrected scan, by the one-column form of Eq. 4."""
        expected, label = self.paired(mean)
        noise = noise_level(self.values - expected, label)
        column, basis = (self.values - expected) / noise, self.paired_modes() / noise
        fit = fit_column(column[:, None], basis[..., None], ridge=_RIDGE, threshold=lambda _: 1.0, rounds=3)
        low_rank = self.low_rank(mean, fit.coefficients).array
        residual = self.image.array - low_rank
        return prior.with_array(without_lesions(low_rank, residual, noise_level(residual, prior.array)))


def healthy_image(atlas: Atlas, image: Volume, landmarks: np.ndarray, *, level_hu: float, weights: Volume) -> Volume:
    """The HU that each voxel would have as healthy organ: smooth, and carried on beyond the border.

    `weights`, on the image's grid, run from 0 to 1 for healthy tissue. The rim is left out of the fit and of the
    result, as partial volume and misregistration would light it up.
    """
    match = Match(atlas, image, landmark_warp(image.grid, landmarks, atlas.landmarks), level_hu)
    label = match.warp.pull(atlas.volumes(atlas.overall, level_hu)[1])
    core = np.clip(10 * smooth(label, 5.0).array - 9, 0, 1)
    trust = match.sample(core * weights.array)
    column = match.values - match.paired(atlas.overall)[0]
    tissue = Gaussian.commonest(column[trust > 0.1])
    used = (trust > 0.1) & (np.abs(column - tissue.mean) < 3 * tissue.deviation)
    if not used.any():
        return image.with_array(np.full(image.grid.shape, level_hu, np.float32))

    # Gravity and uneven enhancement tilt the level in ways that a few modes do not span.
    centred = (image.grid.points() - landmarks.mean(axis=0)) / landmarks.std(axis=0)
    tilts = image.array.std() / 10 * np.array([np.full(core.shape, 10), *np.moveaxis(centred, -1, 0)], np.float32)
    basis = np.vstack([match.paired_modes(), [match.sample(tilt) for tilt in tilts]])[:, used]
    fit = fit_column(
        column[used, None], basis[..., None], ridge=_RIDGE, threshold=lambda _: tissue.deviation, weights=trust[used]
    )
    scores, slopes = np.split(fit.coefficients, [len(atlas.modes)])
    low_rank = match.low_rank(atlas.overall, scores).array + np.tensordot(slopes, tilts, 1)

    healthy = np.full(core.shape, np.average(low_rank, weights=core), np.float32)
    for sigma_mm in (24.0, 8.0):
        support = smooth(image.with_array(core), sigma_mm).array
        healthy += smooth(image.with_array(core * (low_rank - healthy)), sigma_mm).array / (support + 0.01)
    return image.with_array(healthy)
