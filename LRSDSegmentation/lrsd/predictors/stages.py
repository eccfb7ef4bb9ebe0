"""The cascade's stages. Each judges voxels on a finer grid, in a narrower band, knowing what the last one thought."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Stage:
    name: str
    spacing: float
    """The grid's spacing in mm, unless the training scans were coarser."""
    region: Literal["scan", "border", "organ"]
    band: float = 0.0
    """How far from the border, in mm, voxels are judged."""
    reach: int = 8
    """How far its features look, in voxels; even."""

    fine: bool = False
    """A fine stage sees too little to decide on a whole lobe or tumour. It moves the border, part of the way."""

    def spacing_at(self, resolution: float) -> float:
        return max(self.spacing, 0.6 * resolution)


LOCATE = Stage("locate", 8.0, "scan", reach=14)
COARSE = Stage("coarse", 6.0, "border", 50.0, reach=14)
LEVELS = (
    Stage("level-0", 4.5, "border", 32.0, reach=14),
    Stage("level-1", 3.1, "border", 18.0),
    Stage("level-2", 2.2, "border", 7.0, fine=True),
)
FINISH = Stage("finish", 1.5, "border", 3.0, fine=True)
LESIONS = Stage("lesions", 2.0, "organ")
ORIENTATION = Stage("orientation", 8.0, "scan", reach=14)
"""Apart from the others: it says along which of the patient's axes the anatomy runs against the header."""
STAGES = (LOCATE, COARSE, *LEVELS, FINISH, LESIONS, ORIENTATION)
