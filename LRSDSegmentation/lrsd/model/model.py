"""Everything that is learned about one organ."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass, replace
from numbers import Real
from typing import TypeAlias

import numpy as np

from lrsd.atlas.model import Atlas
from lrsd.geometry.resampling import coarsened
from lrsd.geometry.volume import Volume
from lrsd.lesions.candidates import CandidateRule
from lrsd.lesions.network import LesionNetwork
from lrsd.organs import Organ
from lrsd.predictors.cascade import Cascade, VoxelClassifier
from lrsd.predictors.orientation import OrientationClassifier
from lrsd.predictors.predictor import Subject
from lrsd.predictors.profiles import Profiles
from lrsd.shape.repository import ShapeModel
from lrsd.srdm.model import DeformationModel

LesionPredictor: TypeAlias = VoxelClassifier | LesionNetwork
"""Add a kind with `|`, and give it a line in the schema. Each is a `Predictor[Prediction]` with `is_trained`, and
with `revises_border`, which says whether its logits of organ are better than those that it was given."""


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
        digest = hashlib.sha256()
        for value in _values(replace(self, name="", card="", hash="")):
            digest.update(value.tobytes())
        return replace(self, hash=digest.hexdigest())


def _values(tree: object) -> Iterator[np.ndarray]:
    """The arrays, numbers and words in a tree of dataclasses. Without their names, so that those may change."""
    if is_dataclass(tree):
        tree = [getattr(tree, each.name) for each in fields(tree)]
    if isinstance(tree, tuple | list):
        for branch in tree:
            yield from _values(branch)
    elif tree is not None:
        yield np.asarray(tree, float if isinstance(tree, Real) else None)
