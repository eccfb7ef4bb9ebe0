"""The model card: Markdown that travels inside the model."""

from dataclasses import replace

from lrsd.model.model import Model
from lrsd.organs import Organ

METHOD_NOTE = "The default method adds learned classifiers to the shape model and the atlas of the papers."
_FULL = (
    "**Full model.** It holds resampled images and shapes of its training patients: guard it as you guard the scans."
)
_POPULATION_ONLY = (
    "**Population-only model.** It holds means over at least five patients, a truncated set of modes and the "
    "classifiers' weights, and no patient's image, shape or deformation. That does not make it anonymous."
)
_NETWORK = "\n## Lesions\n\n"
_DATA = "\n## Data\n\n"
_ACCURACY = "\n## Accuracy\n\n"


def new_card(organ: Organ, *, scans: int, patients: int, masks_only: int, resolution: float, credit: str) -> str:
    more = f", and {masks_only} more masks for the shape model" if masks_only else ""
    return (
        f"# {organ.title} model\n\nFor research only; not a medical device.\n\n{METHOD_NOTE}\n\n{_FULL}\n\n"
        f"## Training\n\n{scans} CT scans of {patients} patients{more}. "
        f"It sees {organ.window[0]:.0f} to {organ.window[1]:.0f} HU, in voxels of {resolution:.1f} mm or more.\n\n"
        f"What counts as organ: {organ.extent}\n"
        f"{_DATA}{credit or 'The data set names no source or licence.'}\n"
        f"{_ACCURACY}Not measured.\n"
    )


def as_population_only(card: str) -> str:
    return card.replace(_FULL, _POPULATION_ONLY)


def with_network_note(model: Model, scans: int, patients: int) -> Model:
    before, _, after = model.card.partition(_DATA)
    note = f"A learned U-Net finds the lesions, from {scans} scans of {patients} patients with synthetic lesions added."
    return replace(model, card=f"{before.partition(_NETWORK)[0]}{_NETWORK}{note}\n{_DATA}{after}")


def with_accuracy(model: Model, markdown: str) -> Model:
    return replace(model, card=f"{model.card.rpartition(_ACCURACY)[0]}{_ACCURACY}{markdown.strip()}\n")


def with_credit(model: Model, markdown: str) -> Model:
    """The model with other words on its data's source, licence and faults."""
    before, accuracy = model.card.partition(_DATA)[0], model.card.rpartition(_ACCURACY)[2]
    return replace(model, card=f"{before}{_DATA}{markdown.strip()}\n{_ACCURACY}{accuracy}")
