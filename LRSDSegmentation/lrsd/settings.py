"""What a run may vary. Every preset and baseline is a setting of the same code."""

from dataclasses import dataclass
from typing import Literal

Method = Literal["lrsd", "srdm"]


@dataclass(frozen=True)
class Settings:
    method: Method = "lrsd"
    evidence: Literal["learned", "profiles"] = "learned"
    """What draws the landmarks: the voxel classifiers, or the paper's normalised gradient profiles."""
    registration: Literal["landmarks", "template", "each-atlas"] = "landmarks"
    """How atlases reach the scan: along the first shape, by one elastix registration, or by one each."""
    solver: Literal["column", "admm"] = "column"
    """Eq. 4 for the new column against a fixed basis, or for the whole matrix by Algorithm 1."""
    atlas: Literal["lrsd", "unclustered", "conventional", "none"] = "lrsd"
    shape_prior: Literal["lrsd", "lrsd-without-noise", "pca", "ssc", "none"] = "lrsd"
    deformation_prior: Literal["srdm", "sdm", "ffd"] = "srdm"
    iterations: int = 4
    """Search iterations at each level."""


DEFAULT = Settings()
PAPER = Settings(evidence="profiles", registration="each-atlas", solver="admm", iterations=10)
PRESETS = {"default": DEFAULT, "paper": PAPER}
