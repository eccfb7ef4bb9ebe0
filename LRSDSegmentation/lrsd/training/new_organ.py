"""An organ that the package does not know, measured from its labelled scans."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from lrsd.datasets.case import LabelledCase
from lrsd.errors import InputError
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume
from lrsd.organs import Organ

_MOST_SCANS = 40
_SPACING_MM = 3.0


def measured_organ(organ: Organ, cases: Sequence[LabelledCase]) -> Organ:
    """`organ` with a window that spans its own HU and those of its surroundings.

    The check of the cases needs that window, and names the cases that are passed over here.
    """
    levels, lows, highs = [], [], []
    for scan, mask in islice(_usable(cases), _MOST_SCANS):
        grid = Grid.around(mask.grid.points(np.argwhere(mask.array)), _SPACING_MM, 10)
        values, share = resample(scan, grid).array, resample(mask, grid, fill=0).array
        level = np.median(values[share >= 0.9 * share.max()])
        low, high = np.percentile(values, (10, 98))
        levels.append(level)
        lows.append(min(low, level - 100))
        highs.append(max(high, level + 60))
    if not levels:
        return organ
    # Air beside a solid organ, or bone beside a soft one, would squeeze the contrast that matters.
    level = float(np.median(levels))
    window = max(np.median(lows), min(level - 250, -100), -1000), min(np.median(highs), max(level + 200, 300))
    spread = 0.12 * (window[1] - window[0])
    return replace(
        organ,
        title=organ.name.replace("-", " ").capitalize(),
        window=(round(float(window[0]), -1), round(float(window[1]), -1)),
        # Floats, since caches go by the organ's text, which must read the same before and after it is stored.
        healthy_hu=(round(float(min(levels) - spread), 0), round(float(max(levels) + spread), 0)),
        lesion_hu=(-30.0, 80.0) if level < -200 else None,
    )


def _usable(cases: Sequence[LabelledCase]) -> Iterator[tuple[Volume, Volume]]:
    """The scan and mask of each case that has both, and can be read."""
    for case in cases:
        with suppress(InputError):
            if case.has_image and (mask := case.masks()[0]).array.any():
                yield case.scan(), mask
