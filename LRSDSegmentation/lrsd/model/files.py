"""Model files, and the models that come with the package."""

from collections.abc import Sequence
from pathlib import Path

from lrsd.errors import ModelError
from lrsd.model.model import Model
from lrsd.model.schema import MODELS
from lrsd.organs import GROUPS, ORGANS, members

BUNDLED = Path(__file__).parent / "bundled"


def save_models(models: Sequence[Model], path: Path) -> None:
    MODELS.save(tuple(models), path)


def load_models(organ: str | None = "liver", path: Path | None = None) -> tuple[Model, ...]:
    """The models for `organ` from a file, or the bundled ones. Without an organ, all that the file holds."""
    if path is None:
        if organ is None or not set(members(organ)) <= ORGANS.keys():
            raise ModelError(
                f"No model for “{organ}” comes with the package. "
                f"Choose {', '.join([*ORGANS, *GROUPS])}, or give a model file."
            )
        return tuple(model for name in members(organ) for model in load_models(name, BUNDLED / f"{name}.lrsd"))

    models = MODELS.load(path)
    held = {model.organ.name: model for model in models}
    if not held or not all(model.is_whole for model in models):
        raise ModelError(f"“{path.name}” is damaged: parts of the model are missing. Copy or train it again.")
    if organ is None:
        return models
    if not set(members(organ)) <= held.keys():
        raise ModelError(
            f"“{path.name}” is a model of {' and '.join(held)}, not of {organ}. Choose that organ, or another model."
        )
    return tuple(held[name] for name in members(organ))
