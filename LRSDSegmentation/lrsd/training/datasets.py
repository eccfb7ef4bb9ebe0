"""Labelled cases for training and evaluation."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lrsd.imaging.reading import case_label, is_volume_file, read_labels, read_scan
from lrsd.imaging.resampling import resample
from lrsd.imaging.segments import Segment
from lrsd.imaging.volume import Volume
from lrsd.organs import Organ
from lrsd.training.datasets_labels import read_masks


@dataclass(frozen=True)
class LabelledCase:
    name: str
    patient: str
    organ: Organ
    image: Path | None
    labels: Path
    lesions: Path | None = None
    segment: str | None = None
    named: tuple[Segment, ...] = ()

    @property
    def has_image(self) -> bool:
        return self.image is not None

    def key(self) -> str:
        digest = hashlib.sha256(repr((self.organ.name, self.organ.labels, self.segment, self.named)).encode())
        for path in filter(None, (self.image, self.labels, self.lesions)):
            digest.update(path.read_bytes())
        return digest.hexdigest()[:24]

    def scan(self) -> Volume:
        assert self.image
        return read_scan(self.image).volume

    def masks(self) -> tuple[Volume, Volume | None]:
        whole, lesions = read_masks(self.labels, self.organ, self.segment, self.named)
        if self.lesions:
            lesions = whole.holding(whole.array & (resample(read_labels(self.lesions), whole.grid).array >= 0.5))
        return whole, lesions if self.has_image else None


def find_cases(
    dataset: Path, organ: Organ, *, split: Literal["Tr", "Ts"] = "Tr", segment: str | None = None
) -> list[LabelledCase]:
    import csv

    def files(kind: str) -> dict[str, Path]:
        return {case_label(p): p for p in sorted((dataset / (kind + split)).glob("*")) if is_volume_file(p)}

    patients = {row["case"]: row["patient"] for row in csv.DictReader((dataset / "cases.csv").read_text().splitlines())}
    images, lesions = files("images"), files("lesions")
    named = tuple(
        Segment(name, (int(value),))
        for value, name in json.loads((dataset / "dataset.json").read_text())["labels"].items()
        if int(value)
    )
    return [
        LabelledCase(name, patients.get(name, name), organ, images[name], path, lesions.get(name), segment, named)
        for name, path in files("labels").items()
    ] + [LabelledCase(name, patients.get(name, name), organ, None, path) for name, path in files("shapes").items()]
