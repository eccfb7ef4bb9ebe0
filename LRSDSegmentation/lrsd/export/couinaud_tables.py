"""The liver segments' figures: for `report.json`, and as the tables and sentences that every front end shows."""

from dataclasses import asdict
from typing import Any

from lrsd.case.case import Case
from lrsd.case.couinaud.anatomy import BORDERS, NUMERALS, RESECTIONS
from lrsd.case.liver_segments import LesionPlace, LiverSegments
from lrsd.geometry.planes import Plane
from lrsd.runtime.tables import Table

_ESTIMATE = (
    "Every figure is an estimate until the planes have been checked against the veins and confirmed. "
    "A share of the liver can be out by 10 points or more."
)
_LAPSED = "The liver's outline has changed since the planes were confirmed."
_CONFIRMED = "The user has confirmed the planes."
_NO_VESSELS = (
    "The vessels and bile ducts are not known: this says nothing of whether a remnant keeps its inflow, outflow and "
    "drainage, or of how well it works."
)


def couinaud_report(case: Case) -> dict[str, Any] | None:
    """None for a case without segments."""
    if (segments := case.liver_segments) is None:
        return None
    plan, remnant = segments.plan, segments.remnant
    return {
        "estimate": not segments.confirmed,
        "notes": couinaud_notes(case),
        "planes": {border.name: _plane(plane) for border, plane in zip(BORDERS, plan.planes, strict=True)},
        "tumour_free_ml": segments.tumour_free_ml,
        "segments": [asdict(volume) for volume in segments.volumes],
        "resection": remnant
        and {
            "segments": plan.resected,
            "plane": plan.cut and _plane(plan.cut),
            "resected_ml": remnant.resected_ml,
            "remnant_ml": remnant.volume_ml,
            "remnant_percent": remnant.percent,
        },
        "lesions": [asdict(place) for place in segments.lesion_places],
    }


def couinaud_tables(case: Case) -> list[tuple[str, Table]]:
    """Each with its title, which marks an estimate. The cells are text."""
    if (segments := case.liver_segments) is None:
        return []
    tables = {
        "Liver segments": volume_table(segments),
        "Resection": _resection_table(segments),
        "Lesions by segment": lesion_table(segments),
    }
    mark = "" if segments.confirmed else " (estimate)"
    return [(title + mark, table) for title, table in tables.items() if table.rows]


def couinaud_notes(case: Case) -> list[str]:
    """What a reader must know beside the figures. The first sentence says whether they are estimates."""
    if (segments := case.liver_segments) is None:
        return []
    lapsed = f"{_LAPSED} " if segments.plan.confirmation else ""
    notes = [_CONFIRMED if segments.confirmed else lapsed + _ESTIMATE]
    if case.verdict.incomplete:
        notes.append("The scan's edge cuts the liver, so the volumes and shares are those of the visible part.")
    if case.verdict.level == "doubtful" and case.status != "approved":
        notes.append("The liver's outline is doubtful, and all these figures rest on it.")
    if empty := [NUMERALS[volume.number] for volume in segments.volumes if not volume.volume_ml]:
        notes.append(f"The planes leave no liver in segment {', '.join(empty)}.")
    if undecided := [lesion.volume_ml for lesion in segments.lesions if lesion.decision == "candidate"]:
        notes.append(
            f"{len(undecided)} undecided candidate(s) of {sum(undecided):.1f} ml are not taken off the tumour-free "
            "liver. Accept or reject them."
        )
    return [*notes, _NO_VESSELS]


def volume_table(segments: LiverSegments) -> Table:
    rows = [
        (NUMERALS[each.number], f"{each.volume_ml:.0f} ml", f"{each.tumour_free_ml:.0f} ml", f"{each.percent:.1f} %")
        for each in segments.volumes
    ]
    return Table(("Segment", "Volume", "Tumour-free", "Share"), rows)


def lesion_table(segments: LiverSegments) -> Table:
    rows = [
        (f"{lesion.id}{' (candidate)' if lesion.decision == 'candidate' else ''}", _where(place), _margin(place))
        for lesion, place in zip(segments.lesions, segments.lesion_places, strict=True)
    ]
    columns = 3 if segments.plan.has_resection else 2
    return Table(("Lesion", "Segment", "Margin")[:columns], [row[:columns] for row in rows])


def resection_title(name: str) -> str:
    """Of one of the standard `RESECTIONS`."""
    return f"{name.replace('-', ' ').capitalize()} ({_numerals(RESECTIONS[name])})"


def _resection_table(segments: LiverSegments) -> Table:
    headings = "Removed", "Resected volume", "Tumour-free liver", "Remnant", "Remnant's share"
    if (remnant := segments.remnant) is None:
        return Table(headings, [])
    plan = segments.plan
    standard = [resection_title(name) for name, numbers in RESECTIONS.items() if numbers == plan.resected]
    parts = standard or ([f"Segment {_numerals(plan.resected)}"] if plan.resected else [])
    removed = " and ".join([*parts, *(["one side of a free plane"] if plan.cut else [])])
    volumes = (f"{ml:.0f} ml" for ml in (remnant.resected_ml, segments.tumour_free_ml, remnant.volume_ml))
    return Table(headings, [(removed[0].upper() + removed[1:], *volumes, f"{remnant.percent:.1f} %")])


def _where(place: LesionPlace) -> str:
    if len(place.segments) == 1:
        return NUMERALS[place.segments[0]]
    shares = ("<1" if percent < 1 else f"{min(percent, 99):.0f}" for percent in place.percents)
    return ", ".join(f"{NUMERALS[number]} ({share} %)" for number, share in zip(place.segments, shares, strict=True))


def _margin(place: LesionPlace) -> str:
    if place.fate == "removed":
        return "removed" if place.margin_mm is None else f"{place.margin_mm:.1f} mm"
    return "cut through" if place.fate == "cut" else "not removed"


def _numerals(segments: tuple[int, ...]) -> str:
    return ", ".join(NUMERALS[number] for number in segments)


def _plane(plane: Plane) -> dict[str, Any]:
    return {"point_lps": plane.point, "normal_lps": plane.normal}
