"""The figures of a result. Volumes count the mask's voxels, and HU are the original scan's."""

from dataclasses import dataclass

from lrsd.case.automatic import AutomaticResult
from lrsd.case.lesions import Lesion
from lrsd.geometry.regions import values_in, volume_ml
from lrsd.geometry.volume import Volume


@dataclass(frozen=True)
class Measurement:
    """One organ. Lesions are those that the user accepted; undecided candidates are counted apart."""

    organ: str
    title: str
    value: int
    volume_ml: float
    incomplete: bool
    """The scan's edge cuts the organ."""
    mean_hu: float | None
    lesion_count: int
    lesion_ml: float
    burden_percent: float
    candidate_count: int
    candidate_ml: float
    candidate_percent: float

    @property
    def burden_assessed(self) -> bool:
        """False while a candidate is undecided: `burden_percent` then says nothing of how much disease there is."""
        return self.candidate_count == 0

    @property
    def burden_text(self) -> str:
        return f"{self.burden_percent:.1f} %" if self.burden_assessed else "not assessed"


def measure(
    automatic: AutomaticResult, organs: tuple[Volume, ...], lesions: tuple[Lesion, ...]
) -> tuple[Measurement, ...]:
    measurements = []
    for value, (fit, organ) in enumerate(zip(automatic.fits, organs, strict=True), 1):
        total, hu = volume_ml(organ), values_in(automatic.ct, organ)
        accepted, candidates = (
            [lesion.volume_ml for lesion in lesions if (lesion.value, lesion.decision) == (value, decision)]
            for decision in ("accepted", "candidate")
        )
        percent_per_ml = 100 / total if total else 0.0
        measurements.append(
            Measurement(
                organ=fit.organ.name,
                title=fit.organ.title,
                value=value,
                volume_ml=total,
                incomplete=fit.verdict.incomplete,
                mean_hu=float(hu.mean(dtype=float)) if hu.size else None,
                lesion_count=len(accepted),
                lesion_ml=sum(accepted, 0.0),
                burden_percent=sum(accepted) * percent_per_ml,
                candidate_count=len(candidates),
                candidate_ml=sum(candidates, 0.0),
                candidate_percent=sum(candidates) * percent_per_ml,
            )
        )
    return tuple(measurements)
