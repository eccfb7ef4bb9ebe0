"""The stored form of a model file."""

from lrsd.atlas.model import Atlas, AtlasCase, LabelledImage
from lrsd.errors import ModelError
from lrsd.geometry.schema import VOLUMES
from lrsd.lesions.candidates import CandidateRule
from lrsd.lesions.network import LesionNetwork, Scale
from lrsd.model.migrations import to_version_2
from lrsd.model.model import Model
from lrsd.predictors.cascade import Cascade, VoxelClassifier
from lrsd.predictors.orientation import OrientationClassifier
from lrsd.predictors.perceptron import Perceptron
from lrsd.predictors.profiles import Profiles
from lrsd.predictors.schema import UNETS
from lrsd.predictors.stages import Stage
from lrsd.runtime.schema import ORGAN, record
from lrsd.runtime.storage import Format
from lrsd.shape.repository import ShapeModel, Subgroup
from lrsd.srdm.model import DeformationModel

_SCHEMA = {
    **VOLUMES,
    **ORGAN,
    **UNETS,
    Model: record(
        "Model",
        "organ name resolution shapes atlas srdm profiles cascade lesions orientation candidate_rule population_only "
        "card hash",
    ),
    ShapeModel: record("ShapeModel", "mean modes subgroups repository patients"),
    Subgroup: record("Subgroup", "centre spread members"),
    Atlas: record("Atlas", "grid landmarks level_hu clusters shares modes mode_grid cases"),
    LabelledImage: record("LabelledImage", "image label"),
    AtlasCase: record("AtlasCase", "patient cluster corrected uncorrected"),
    Profiles: record("Profiles", "step_mm means whitening"),
    DeformationModel: record("DeformationModel", "grid atlas level_hu landmarks mean modes repository patients"),
    Cascade: record("Cascade", "locate coarse levels refinement"),
    VoxelClassifier: record("VoxelClassifier", "stage ensemble"),
    OrientationClassifier: record("OrientationClassifier", "stage ensemble"),
    Stage: record("Stage", "name spacing region band reach fine"),
    CandidateRule: record("CandidateRule", "seed_logit border_logit least_ml least_contrast trusted_confidence"),
    LesionNetwork: record("LesionNetwork", "within beyond border_weight"),
    Scale: record("Scale", "unet spacing margin"),
    Perceptron: record("Perceptron", "weights biases"),
}
MODELS = Format("model", tuple[Model, ...], ModelError, _SCHEMA, (to_version_2,), compression=6)
