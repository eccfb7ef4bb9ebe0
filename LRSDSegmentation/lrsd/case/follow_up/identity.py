"""Whether two results show one patient. They hold no name, so only the anatomy can tell."""

from dataclasses import dataclass

import numpy as np

from lrsd.geometry.alignment import Alignment, Outline
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume

_SHELLS_MM = (6.0, 12.0, 20.0)
_SOFT_TISSUE = (-100.0, 160.0)
# Both lie between the same and the other patients of the training scans. See docs/results.md.
_MOST_MISFIT_MM = 2.7
_LEAST_CORRELATION = 0.73


@dataclass(frozen=True)
class Likeness:
    misfit_mm: float
    """The mean distance between the outlines after an affine map, which takes out most of breathing and growth."""
    correlation: float
    """Of the two CTs, within 20 mm around the organ."""

    @property
    def shapes_differ(self) -> bool:
        return self.misfit_mm > _MOST_MISFIT_MM

    @property
    def surroundings_differ(self) -> bool:
        return self.correlation < _LEAST_CORRELATION

    @property
    def is_another_patient(self) -> bool:
        """Either sign alone is common in one patient: after surgery, or with ascites or another contrast phase."""
        return self.shapes_differ and self.surroundings_differ


def surroundings_correlation(earlier: Volume, later: Volume, outline: Outline, alignment: Alignment) -> float:
    """`outline` is the earlier one. 0 if the scans share nothing around it, or show nothing there."""
    points, normals = outline.points[outline.sample], outline.normals[outline.sample]
    here = np.vstack([points + distance * normals for distance in _SHELLS_MM])
    there = alignment.to_later(here)
    seen = earlier.grid.contains(here) & later.grid.contains(there)
    if np.count_nonzero(seen) < 100:
        return 0.0
    values = [_blurred_at(ct, places[seen]) for ct, places in ((earlier, here), (later, there))]
    return float(np.corrcoef(values)[0, 1]) if min(each.std() for each in values) > 0.1 else 0.0


def _blurred_at(ct: Volume, points: np.ndarray) -> np.ndarray:
    return smooth(resample(ct, Grid.around(points, 3.0, 6.0), window=_SOFT_TISSUE), 2.0).at(points)
