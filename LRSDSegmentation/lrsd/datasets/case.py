"""One labelled case. It holds paths alone, so that hundreds fit in memory and travel to workers."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lrsd.datasets.labels import read_masks
from lrsd.errors import InputError
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Volume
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
    patient: str
    organ: Organ
    image: Path | None
    """None for a mask that teaches shape alone."""
    labels: Path
    lesions: Path | None = None
    """A file of their own, if they have one."""
    segment: str | None = None
    named: tuple[Segment, ...] = ()
    """What the data set calls the label values."""
    series: int | None = None

    @property
    def has_image(self) -> bool:
        return self.image is not None

    def key(self) -> str:
        """A hash of the case's content and of the labels chosen, for caches."""
        return cache.digest((self.content(), self.organ.lesion_labels))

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
        return read_scan(self.image, series=self.series)

    def masks(self) -> tuple[Volume, Volume | None]:
        """The organ with its lesions, and the lesions if they are labelled; boolean, on the labels' own grid."""
        whole, lesions = read_masks(self.labels, self.organ, self.segment, self.named)
        if self.lesions is not None:
            drawn = read_labels(self.lesions)
            carried = resample(drawn.with_array(drawn.array > 0), whole.grid, fill=0.0)
            lesions = whole.with_array(whole.array & (carried.array >= 0.5))
        return whole, lesions if self.has_image else None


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
        raise InputError(f"{count} case(s) cannot be used. Mend them or leave them out:{listed}")
