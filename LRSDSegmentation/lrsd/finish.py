"""The fine finish: from evidence on the working grid to a border on the scan's own voxels."""

from lrsd.fit import CERTAIN
from lrsd.imaging.resampling import resample
from lrsd.imaging.volume import Volume
from lrsd.organs import Organ


def border_score(evidence: Volume, scan: Volume, organ: Organ) -> Volume:
    """A float32 score on the grid of `scan`, which may be any crop: positive inside, and smooth across the border."""
    return resample(evidence, scan.grid, fill=-CERTAIN)
