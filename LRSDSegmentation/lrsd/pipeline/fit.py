"""What the pipeline hands on for one organ. It holds all that a correction needs, so no model is needed later."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lrsd.geometry.volume import Volume
from lrsd.lesions.candidates import Candidate
from lrsd.organs import Organ
from lrsd.settings import Settings

MARGIN_MM = 50.0
"""How far past the organ a fit's volumes reach."""
CROP_MARGIN_MM = 90.0
"""How far the stored CT does: enough to click the far side of a large tumour that was missed."""


@dataclass(frozen=True)
class Verdict:
    level: Literal["good", "doubtful"]
    reasons: tuple[str, ...] = ()
    """Why a result is doubtful, as sentences for a clinician."""
    incomplete: bool = False
    """The scan's edge cuts the organ, so its volume is that of the visible part."""


@dataclass(frozen=True)
class Fit:
    organ: Organ
    landmarks: np.ndarray
    """`[2562, 3]`, on the faces of `geometry.mesh`."""
    modes: np.ndarray
    """`[n, 2562, 3]`: one standard deviation of each of the shape model's modes, in this patient's space."""
    uncertainty: np.ndarray
    """`[2562]`, from 0 to 1: an unclear border or a large sparse shape error."""
    logits: Volume
    """Logits of organ, on a fine isotropic grid along the patient's axes; the border is at zero."""
    healthy: Volume
    """The low-rank image: the HU that each voxel would have if it were healthy organ. Smooth, on a coarse grid."""
    lesion_logits: Volume
    """In and around the organ as first found."""
    candidates: tuple[Candidate, ...]
    verdict: Verdict
    settings: Settings
    model_name: str
    model_hash: str
    seconds: dict[str, float]
    """Time taken by each stage."""
