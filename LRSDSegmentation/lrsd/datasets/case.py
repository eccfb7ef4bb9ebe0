"""One labelled case. It holds paths alone, so that hundreds fit in memory and travel to workers."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lrsd.datasets.labels import passed_over, read_masks
from lrsd.datasets.options import Roles
from lrsd.errors import InputError
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Volume
from lrsd.io.naming import default_label, hiding_paths, is_code, needs_code
from lrsd.io.reading import read_labels, read_scan, refusing_damage
from lrsd.io.scan import Scan
from lrsd.io.segments import Segment
from lrsd.organs import Organ
from lrsd.runtime import cache

_ONE_PIECE = (".gz", ".nii", ".nrrd", ".mha")
_KEY_LENGTH = 24


@dataclass(frozen=True)
class LabelledCase:
    name: str
    """What outputs and messages call it."""
    patient: str
    """For keeping a patient's scans together. It may be a real name or ID, so it is never stored or shown."""
    organ: Organ
    image: Path | None
    """None for a mask that trains the shape model alone."""
    labels: Path
    lesions: Path | None = None
    """A file of their own, if they have one."""
    segment: str | None = None
    named: tuple[Segment, ...] = ()
    """What the data set calls the label values."""
    series: int | None = None
    roles: Roles = field(default_factory=Roles)
    is_named_by_user: bool = False
    """In a table's column, and not after a file or folder."""

    @property
    def has_image(self) -> bool:
        return self.image is not None

    def code(self) -> str | None:
        """What stands for its name if that comes from DICOM."""
        return default_label(self.image) if self.image and needs_code(self.image) else None

    def key(self) -> str:
        """A hash of the case's content and of the labels chosen, for caches."""
        return cache.digest((self.content(), self.organ.lesion_labels, self.roles))

    def content(self) -> str:
        """A hash of the case's files and of which labels are the organ."""
        paths = [path for path in (self.image, self.labels, self.lesions) if path]
        if not all(path.suffix.lower() in _ONE_PIECE and path.is_file() for path in paths):
            return content_hash(self.scan() if self.has_image else None, *self.masks())
        digest = hashlib.sha256(repr((self.organ.name, self.organ.labels, self.segment, self.named)).encode())
        for path in paths:
            with refusing_damage(path):
                digest.update(path.read_bytes())
        return digest.hexdigest()[:_KEY_LENGTH]

    def scan(self) -> Volume:
        return self.read().volume

    def read(self) -> Scan:
        """The scan as a run takes it, with its gaps."""
        if self.image is None:
            raise ValueError(f"{self.name} has no image")
        with self._hiding_paths():
            return read_scan(self.image, series=self.series)

    def masks(self) -> tuple[Volume, Volume | None]:
        """The organ with its lesions, and the lesions if they are labelled; boolean, on the labels' own grid."""
        with self._hiding_paths():
            whole, lesions = read_masks(self.labels, self.organ, self.segment, self.named, self.roles)
            drawn = None if self.lesions is None else read_labels(self.lesions)
        if drawn is not None:
            carried = resample(drawn.with_array(drawn.array > 0), whole.grid, fill=0.0)
            lesions = whole.with_array(whole.array & (carried.array >= 0.5))
        return whole, lesions if self.has_image else None

    def passed_over(self) -> list[str]:
        """The names of its labels that count as neither organ nor lesion."""
        with self._hiding_paths():
            return passed_over(self.labels, self.organ, self.segment, self.named, self.roles)

    def _hiding_paths(self) -> AbstractContextManager[None]:
        """A coded case's label files are named after its DICOM folder."""
        paths = filter(None, (self.image, self.labels, self.lesions)) if is_code(self.name) else ()
        return hiding_paths(list(paths), self.name)


def content_hash(*volumes: Volume | None) -> str:
    digest = hashlib.sha256()
    for volume in filter(None, volumes):
        digest.update(repr(volume.grid).encode())
        digest.update(np.ascontiguousarray(volume.array).data)
    return digest.hexdigest()[:_KEY_LENGTH]


def refuse_cases(problems: Sequence[tuple[str, str]]) -> None:
    """One refusal that names every bad case with its fault, if there is any."""
    if problems:
        count = len({name for name, _ in problems})
        listed = "".join(f"\n  {name}: {problem}" for name, problem in problems)
        hint = "\nTo see DICOM cases under their folders' names, add --keep-names."
        has_codes = any(is_code(name) for name, _ in problems)
        raise InputError(f"{count} case(s) cannot be used. Mend them or leave them out:{listed}{hint * has_codes}")
