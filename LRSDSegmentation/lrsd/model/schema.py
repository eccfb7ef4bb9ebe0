"""The stored form of a model file."""

from lrsd.atlas.model import Atlas, AtlasCase, LabelledImage
from lrsd.errors import ModelError
from lrsd.geometry.schema import VOLUMES
from lrsd.model.model import Model
from lrsd.predictors.cascade import Appearance
from lrsd.predictors.perceptron import Perceptron
from lrsd.runtime.schema import ORGAN, record
from lrsd.runtime.storage import Format
from lrsd.shape.profiles import LevelProfiles, Profiles
from lrsd.shape.repository import ShapeModel, Subgroup
from lrsd.srdm.model import DeformationModel

_SCHEMA = {
    **VOLUMES,
    **ORGAN,
    Model: record("Model", "organ name shapes atlas profiles srdm appearance population_only card hash"),
    ShapeModel: record("ShapeModel", "mean modes subgroups repository patients"),
    Subgroup: record("Subgroup", "centre spread members"),
    Atlas: record("Atlas", "grid landmarks level_hu clusters shares modes mode_grid cases"),
    LabelledImage: record("LabelledImage", "image label"),
    AtlasCase: record("AtlasCase", "patient cluster corrected uncorrected"),
    Profiles: record("Profiles", "levels"),
    LevelProfiles: record("LevelProfiles", "step_mm means whitening"),
    DeformationModel: record("DeformationModel", "grid atlas level_hu landmarks mean modes repository patients"),
    Appearance: record("Appearance", "resolution committees"),
    Perceptron: record("Network", "weights biases"),
}
MODELS = Format("model", tuple[Model, ...], ModelError, _SCHEMA, compression=6)
