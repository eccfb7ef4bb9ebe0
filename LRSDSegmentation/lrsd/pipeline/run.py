"""What the parts of the pipeline are given, and what they hand to each other."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrsd.atlas.fitting import PatientAtlas
from lrsd.geometry.volume import Grid
from lrsd.model.model import Model
from lrsd.pipeline.field_of_view import FieldOfView
from lrsd.predictors.prediction import Prediction
from lrsd.predictors.predictor import Guides, Logits_co, Predictor, Subject
from lrsd.settings import Settings


@dataclass(frozen=True)
class Located:
    """The predictions of the two stages before the search."""

    rough: Prediction
    coarse: Prediction


@dataclass(frozen=True)
class Estimate:
    """The organ as far as the search has got."""

    landmarks: np.ndarray
    prediction: Prediction
    """The latest one."""
    located: Located
    atlas: PatientAtlas | None
    sparse: np.ndarray
    """E of LRSD-SM: the millimetres of gross error that the shape prior last took out at each landmark."""

    @classmethod
    def initial(cls, landmarks: np.ndarray, located: Located, atlas: PatientAtlas | None) -> "Estimate":
        return cls(landmarks, located.coarse, located, atlas, np.zeros(len(landmarks)))


@dataclass(frozen=True)
class Border:
    """The organ after refinement."""

    solid: Prediction
    """The result: one component, without holes."""
    predicted: Prediction
    """The cascade's last prediction, whether or not the result follows it."""
    follows_prediction: bool


@dataclass(frozen=True)
class Run:
    """One model on one scan."""

    model: Model
    subject: Subject
    settings: Settings
    scale: float = 1.0
    """The factor by which the subject, and so all that the parts see and give, is larger than the patient."""

    @cached_property
    def field_of_view(self) -> FieldOfView:
        return FieldOfView.of(self.subject.scan)

    @property
    def grid(self) -> Grid:
        """Where the scan has voxels."""
        return self.subject.windowed.grid

    def predict(self, predictor: Predictor[Logits_co], guides: Guides) -> Logits_co:
        return predictor.predict(self.subject, guides)

    def guides(self, estimate: Estimate) -> Guides:
        prior, sparse = (None, None) if estimate.atlas is None else (estimate.atlas.prior, estimate.atlas.sparse)
        return Guides(estimate.prediction, estimate.landmarks, self.model.shapes.mean, prior, sparse)
