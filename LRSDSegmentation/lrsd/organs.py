"""An organ is data: nothing else in the engine knows one organ from another."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Code:
    """A coded concept, as in DICOM and Slicer's terminologies."""

    scheme: str
    value: str
    meaning: str


@dataclass(frozen=True)
class Organ:
    name: str
    title: str
    window: tuple[float, float]
    """The HU range that the model sees."""
    healthy_hu: tuple[float, float]
    """How dark and bright the organ's own tissue gets in clinics; training covers this range."""
    labels: tuple[int, ...] = (1,)
    """The values that make up the organ in a training label map, lesions included."""
    lesion_labels: tuple[int, ...] = ()
    lesion_hu: tuple[float, float] | None = None
    """The range of synthetic masses; without one they are drawn around the organ's own level."""
    code: Code = Code("SCT", "113343008", "Organ")
    side: Code | None = None
    colour: tuple[int, int, int] = (128, 174, 128)
    extent: str = "As in the labels that the model was trained on."
    """What counts as organ, for reports."""

    @property
    def holds_air(self) -> bool:
        """Whether disease is tissue in the place of air, as in a lung, and so has HU of its own."""
        return self.lesion_hu is not None

    def mass_hu(self, level_hu: float) -> float:
        """The HU around which this organ's masses lie, when its healthy tissue has `level_hu`."""
        return level_hu if self.lesion_hu is None else sum(self.lesion_hu) / 2


LIVER = Organ(
    name="liver",
    title="Liver",
    window=(-100.0, 160.0),
    healthy_hu=(10.0, 180.0),
    labels=(1, 2),
    lesion_labels=(2,),
    code=Code("SCT", "10200004", "Liver"),
    colour=(221, 130, 101),
    extent="Lesions and the vessels within the liver count. "
    "The gallbladder, the main portal vein and the free part of the vena cava do not.",
)
RIGHT_LUNG = Organ(
    name="right-lung",
    title="Right lung",
    window=(-1000.0, 300.0),
    healthy_hu=(-920.0, -600.0),
    lesion_hu=(-30.0, 80.0),
    code=Code("SCT", "39607008", "Lung"),
    side=Code("SCT", "24028007", "Right"),
    colour=(197, 165, 145),
    extent="Masses, consolidation and the small vessels and airways count. "
    "The trachea, the main bronchi and the hilar vessels do not.",
)
LEFT_LUNG = replace(
    RIGHT_LUNG,
    name="left-lung",
    title="Left lung",
    labels=(2,),
    side=Code("SCT", "7771000", "Left"),
    colour=(111, 184, 210),
)

ORGANS = {organ.name: organ for organ in (LIVER, RIGHT_LUNG, LEFT_LUNG)}
GROUPS = {"lungs": (RIGHT_LUNG.name, LEFT_LUNG.name)}


def members(name: str) -> tuple[str, ...]:
    """The organs that a user's choice stands for, in the order of their values in the mask."""
    return GROUPS.get(name, (name,))
