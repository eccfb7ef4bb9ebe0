"""Everything that is learned about one organ."""

import hashlib
import io
from dataclasses import dataclass, replace

from lrsd.atlas.model import Atlas
from lrsd.errors import ModelError
from lrsd.organs import Organ
from lrsd.predictors.cascade import Appearance
from lrsd.runtime.storage import Format
from lrsd.shape.profiles import Profiles
from lrsd.shape.repository import ShapeModel
from lrsd.srdm.model import DeformationModel


@dataclass(frozen=True)
class Model:
    organ: Organ
    name: str
    shapes: ShapeModel
    atlas: Atlas
    profiles: Profiles
    srdm: DeformationModel
    appearance: Appearance
    population_only: bool = False
    card: str = ""
    """Markdown: what the model was trained on, how well it does, and whose data it carries."""
    hash: str = ""
    """Of what was learned. The name and the card are left out, so rewording them makes no other model."""

    def sealed(self) -> "Model":
        """The model with its hash."""
        content = io.BytesIO()
        Format("model", Model, ModelError, compression=0).save(replace(self, name="", card="", hash=""), content)
        return replace(self, hash=hashlib.sha256(content.getbuffer()).hexdigest())
