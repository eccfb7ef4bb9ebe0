"""The copy of a model that keeps statistics of the training patients, and none of their images or shapes."""

from dataclasses import replace

from lrsd.model.card import as_population_only
from lrsd.model.model import Model


def population_copy(model: Model) -> Model:
    """Raises a refusal if there were too few patients for statistics to hide each one."""
    if model.population_only:
        return model
    return replace(
        model,
        shapes=model.shapes.population(),
        atlas=model.atlas.population(),
        srdm=model.srdm.population(),
        population_only=True,
        card=as_population_only(model.card),
    ).sealed()
