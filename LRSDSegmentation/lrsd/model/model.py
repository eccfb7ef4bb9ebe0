"""Everything that is learned about one organ."""

import hashlib
import io
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from lrsd.atlas.model import Atlas
from lrsd.errors import ModelError
from lrsd.geometry.resampling import coarsened
from lrsd.geometry.volume import Volume
from lrsd.lesions.candidates import CandidateRule
from lrsd.lesions.network import LesionNetwork
from lrsd.organs import Organ
from lrsd.predictors.cascade import Cascade, VoxelClassifier
from lrsd.predictors.orientation import OrientationClassifier
from lrsd.predictors.predictor import Subject
from lrsd.predictors.profiles import Profiles
from lrsd.runtime.storage import Format
from lrsd.shape.repository import ShapeModel
from lrsd.srdm.model import DeformationModel

LesionPredictor: TypeAlias = VoxelClassifier | LesionNetwork
"""Add a kind with `|`, and give it a line in the schema. Each is a `Predictor[Prediction]` with `is_trained`."""


@dataclass(frozen=True)
class Model:
    organ: Organ
    name: str
    resolution: float
    """The voxel size of the training scans, in mm."""
    shapes: ShapeModel
    atlas: Atlas
    srdm: DeformationModel
    profiles: tuple[Profiles, ...]
    """One for each level of Algorithm 4."""
    cascade: Cascade
    lesions: LesionPredictor
    orientation: OrientationClassifier
    candidate_rule: CandidateRule = field(default_factory=CandidateRule)
    population_only: bool = False
    card: str = ""
    """Markdown: what the model was trained on, how well it does, and whose data it carries."""
    hash: str = ""
    """Of what was learned. The name and the card are left out, so rewording them makes no other model."""

    @property
    def levels(self) -> int:
        """The number of levels in Algorithm 4."""
        return len(self.shapes.subgroups)

    @property
    def is_whole(self) -> bool:
        trained = all(each.is_trained for each in (self.cascade, self.lesions, self.orientation))
        return trained and len(self.profiles) == len(self.cascade.levels) == self.levels > 0

    def subject(self, scan: Volume) -> Subject:
        """A scan as this model's predictors read it."""
        return Subject(self.organ, scan, coarsened(scan, self.resolution, self.organ.window))

    def sealed(self) -> "Model":
        """The model with its hash."""
        content = io.BytesIO()
        Format("model", Model, ModelError, compression=0).save(replace(self, name="", card="", hash=""), content)
        return replace(self, hash=hashlib.sha256(content.getbuffer()).hexdigest())
