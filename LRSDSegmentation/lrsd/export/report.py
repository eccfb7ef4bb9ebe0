"""`report.json`: a result's figures for programs, and the sentences that the pictures and the page share."""

from dataclasses import asdict
from typing import Any

from lrsd.case.case import Case
from lrsd.case.lesions import Lesion
from lrsd.case.parenchyma import parenchyma
from lrsd.case.targets import target_sum_mm
from lrsd.export.couinaud_tables import couinaud_report
from lrsd.geometry.regions import union, volume_ml

FORMAT = 1


def report(case: Case) -> dict[str, Any]:
    measurements = case.measurements()
    seconds: dict[str, float] = {}
    for stages in (*(fit.seconds for fit in case.fits), {"mask": case.automatic.refinement_seconds}):
        for stage, taken in stages.items():
            seconds[stage] = seconds.get(stage, 0.0) + taken
    figures = {
        "format": FORMAT,
        "label": case.label,
        "status": case.status,
        "reviewer": case.corrections.review.reviewer or None,
        "review_date": case.corrections.review.date or None,
        "verdict": case.verdict.level,
        "reasons": case.verdict.reasons,
        "incomplete": case.verdict.incomplete,
        "notes": case.notes,
        "volume_ml": sum(measurement.volume_ml for measurement in measurements),
        "organs": [
            asdict(measurement)
            | asdict(tissue)
            | {"burden_assessed": measurement.burden_assessed, "verdict": fit.verdict.level, "extent": fit.organ.extent}
            for measurement, tissue, fit in zip(measurements, parenchyma(case), case.fits, strict=True)
        ],
        "burden_assessed": all(measurement.burden_assessed for measurement in measurements),
        "structures": [
            {
                "id": each.id,
                "kind": each.kind,
                "name": each.name,
                "parent": each.parent,
                "volume_ml": volume_ml(each.region),
            }
            for each in case.structures()
        ],
        "lesion_threshold_hu": case.threshold_hu,
        "lesions": [lesion_record(case, lesion) for lesion in case.lesions()],
        "target_sum_mm": target_sum_mm(case),
        "couinaud": couinaud_report(case),
        "points_lps": case.points,
        "painted_ml": volume_ml(union(case.scan_grid, [paint.region for paint in case.corrections.paint])),
        "edits": [edit.action for edit in case.log.done],
        "doubtful_spots": [{"point_lps": spot.point, "doubt": spot.doubt} for spot in case.doubtful_spots()],
        "model": {"name": case.fits[0].model_name, "hashes": {fit.organ.name: fit.model_hash for fit in case.fits}},
        "settings": asdict(case.fits[0].settings),
        "seconds": seconds,
    }
    grid = case.scan_grid
    scan = {"size": grid.shape[::-1], "spacing": grid.spacing, "origin": grid.origin, "direction": grid.direction}
    return rounded(figures) | {"scan": scan | {"fingerprint": case.fingerprint}}


def lesion_record(case: Case, lesion: Lesion) -> dict[str, Any]:
    return rounded(
        {
            "id": lesion.id,
            "organ": case.fits[lesion.value - 1].organ.name,
            "decision": lesion.decision,
            "volume_ml": lesion.volume_ml,
            "diameter_mm": lesion.diameter_mm,
            "short_axis_mm": lesion.short_axis_mm,
            "calipers_lps": asdict(lesion.calipers),
            "target": lesion.is_target,
            "mean_hu": lesion.mean_hu,
            "contrast_hu": lesion.contrast_hu,
            "appearance": lesion.appearance,
            "centre_lps": lesion.centre,
            "confidence": lesion.confidence,
            "outside_ml": lesion.outside_ml,
        }
    )


def verdict_lines(case: Case) -> list[str]:
    """The verdict, then its reasons."""
    verdict = case.verdict
    edited = bool(case.corrections.moves or case.corrections.paint)
    headline = f"Automatic check{', before the corrections' if edited else ''}: {verdict.level}."
    cut = ["The scan's edge cuts the organ, so the volume is incomplete."] if verdict.incomplete else []
    return [headline, *verdict.reasons, *cut]


def rounded(value: Any) -> Any:  # noqa: ANN401
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [rounded(item) for item in value]
    return round(value, 3) if isinstance(value, float) else value
