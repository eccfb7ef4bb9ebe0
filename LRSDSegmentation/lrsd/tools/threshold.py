"""The lesion map's threshold, which sets how sparse it is."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from lrsd.case.edits import Edit, Threshold
from lrsd.errors import ResultError

if TYPE_CHECKING:
    from lrsd.case.case import Case


def set_threshold(case: Case, hu: float) -> Edit:
    if not 0 <= hu < math.inf:
        raise ResultError(f"The lesion threshold must be 0 HU or more, not {hu}.")
    changes = () if hu == case.threshold_hu else (Threshold(float(hu)),)
    return Edit(f"Set the lesion threshold to {hu:g} HU", {"hu": float(hu)}, changes)
