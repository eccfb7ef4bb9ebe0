"""The cascade's stages: each predicts on a finer grid and in a narrower band than the one before.

A model's file holds its own stages. Those below are the ones that a new model is trained with.
"""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Stage:
    name: str
    spacing: float
    """Of its grid, in mm."""
    region: Literal["scan", "border", "organ"]
    """The voxels that it predicts."""
    band: float = 0.0
    """How far from the border, in mm, those voxels reach."""
    reach: int = 8
    """How far its features look, in voxels; even."""
    fine: bool = False
    """A fine stage sees too little to decide on a whole lobe or tumour. It moves the border, part of the way."""

    def __post_init__(self) -> None:
        # A file sets these, and they set the size of the grid.
        if not (1 <= self.spacing <= 20 and 0 <= self.band <= 100 and self.reach in range(8, 33, 2)):
            raise ValueError("a stage's spacing, band or reach is out of range")

    def at(self, resolution: float) -> "Stage":
        """The stage for training scans with voxels of `resolution` mm, which cannot train a much finer one."""
        return replace(self, spacing=max(self.spacing, 0.6 * resolution))


LOCATE = Stage("locate", 8.0, "scan", reach=14)
COARSE = Stage("coarse", 6.0, "border", 50.0, reach=14)
LEVELS = (
    Stage("level-0", 4.5, "border", 32.0, reach=14),
    Stage("level-1", 3.1, "border", 18.0),
    Stage("level-2", 2.2, "border", 7.0, fine=True),
)
REFINEMENT = Stage("refinement", 1.5, "border", 3.0, fine=True)
LESIONS = Stage("lesions", 2.0, "organ")
ORIENTATION = Stage("orientation", 8.0, "scan", reach=14)
