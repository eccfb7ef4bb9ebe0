"""What the panel and the worker say to each other. `Last` replies end a job; `Pause` and `Forget` get no reply."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from lrsd.case.case import Case
from lrsd.geometry.mesh import LANDMARKS
from lrsd.geometry.volume import Triple
from lrsd.io.given_mask import GivenMask
from lrsd.io.scan import Scan
from lrsd.organs import Organ
from lrsd.pipeline.fitted_atlas import FittedAtlas
from lrsd.settings import DEFAULT, Settings
from lrsd.worker.mailbox import Mailbox

Until = Literal["first", "step", "level", "end"]


@dataclass(frozen=True)
class Choices:
    organ: str = "liver"
    settings: Settings = DEFAULT
    model: str | None = None
    """A model file, or else the bundled model."""
    inside: tuple[Triple | None, ...] = ()
    """A point in each organ, if they were found in the wrong place."""
    mask: GivenMask | None = None
    """An outline to start from. There are then no steps."""


@dataclass(frozen=True)
class Start:
    scan: Scan
    """Not yet checked."""
    label: str
    choices: Choices
    until: Until

    def __post_init__(self) -> None:
        if len(self.scan.volume.grid.direction) != 9:
            raise ValueError("the scan has no direction matrix")


@dataclass(frozen=True)
class Advance:
    """Go on from an earlier `Stepped.number`; the steps after it are dropped."""

    number: int
    until: Until


@dataclass(frozen=True)
class Move:
    """Start over from first shapes that the user has moved."""

    landmarks: tuple[np.ndarray, ...]
    until: Until

    def __post_init__(self) -> None:
        if not all(each.shape == (LANDMARKS, 3) and np.isfinite(each).all() for each in self.landmarks):
            raise ValueError("these are no landmarks")


@dataclass(frozen=True)
class Pin:
    """Make a further step of an earlier one, with these pins. The steps after that one are dropped."""

    number: int
    pins: tuple[Triple, ...]


@dataclass(frozen=True)
class Drag:
    """The same, with the mesh dragged."""

    number: int
    start: Triple
    end: Triple
    radius_mm: float


@dataclass(frozen=True)
class Pause:
    pass


@dataclass(frozen=True)
class Forget:
    """Free the search's memory."""


@dataclass(frozen=True)
class Train:
    dataset: str
    organ: str
    label: str
    """Label values or segment names, separated by commas; empty for the organ's usual ones."""
    output: str
    effort: float = 1.0
    lesion_segments: str = ""
    ignore_segments: str = ""
    keep_names: bool = False


@dataclass(frozen=True)
class Batch:
    scans: str
    output: str
    choices: Choices
    keep_names: bool = False
    key: str | None = None


@dataclass(frozen=True)
class WriteBack:
    """Save a reviewed case. See `write_back`."""

    case: Case
    folder: str
    opened: str


@dataclass(frozen=True)
class Working:
    doing: str
    share: float


@dataclass(frozen=True)
class Started:
    """Comes before each first shape."""

    organs: tuple[Organ, ...]
    atlases: tuple[FittedAtlas, ...]
    modes: tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Stepped:
    number: int
    """The first shape is number 0."""
    level: int
    iteration: int
    landmarks: tuple[np.ndarray, ...]
    gross_errors: tuple[np.ndarray, ...]
    pins: tuple[Triple, ...]
    finished: bool


@dataclass(frozen=True)
class Paused:
    pass


@dataclass(frozen=True)
class Finished:
    case: Case


@dataclass(frozen=True)
class Trained:
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Written:
    """A batch or a reviewed case is on the disk."""

    warning: str = ""


@dataclass(frozen=True)
class Refused:
    message: str
    trace: str = ""
    """For the log, if this is a fault of ours."""


Request = Start | Advance | Move | Pin | Drag | Pause | Forget | Train | Batch | WriteBack
Last = Paused | Finished | Trained | Written | Refused
Reply = Working | Started | Stepped | Last


def mailboxes(folder: Path) -> tuple[Mailbox[Request], Mailbox[Reply]]:
    return Mailbox(folder, "request", Request), Mailbox(folder, "reply", Reply)
