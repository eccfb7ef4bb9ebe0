"""The report for a tumour board. It is a single file that loads nothing and runs nothing, and it prints on A4."""

from collections.abc import Sequence
from html import escape

from lrsd.case.case import Case
from lrsd.case.lesions import Lesion
from lrsd.case.parenchyma import parenchyma_lines
from lrsd.case.targets import target_lines
from lrsd.export import drawing
from lrsd.export.couinaud_tables import couinaud_notes, couinaud_tables
from lrsd.export.key_images import key_image
from lrsd.export.markup import image, page, paragraphs, table
from lrsd.export.pictures import display_window
from lrsd.export.report import verdict_lines
from lrsd.export.three_d import three_d_views
from lrsd.geometry.regions import volume_ml
from lrsd.model.card import METHOD_NOTE
from lrsd.runtime.tables import Table

_MOST_CANDIDATE_ROWS = 8
_LONGEST_RUNNING_TITLE = 70
_STATUS = {"unreviewed": "Not reviewed", "approved": "Approved", "flagged": "Flagged"}
_RESEARCH = "For research only: this is not a medical device."
_STYLE = """
html { print-color-adjust: exact; -webkit-print-color-adjust: exact }
p, .names td { overflow-wrap: anywhere }
figure, section, footer { margin: 0; break-inside: avoid }
figcaption { font-size: 11px; margin-top: 2px }
.status { font-size: 14px; font-weight: 600 }
.note { color: #57606a; font-size: 11px }
.views { display: flex; gap: 6mm; justify-content: center; align-items: end; margin-top: 3mm; text-align: center }
.views figure { width: 82mm }
.views svg { max-height: 85mm }
.keys { display: grid; grid-template-columns: repeat(4, 1fr); gap: 3mm 2mm; margin-top: 4px }
"""


def html_report(case: Case, picture: bytes) -> str:
    """`picture` is the overview of `pictures`."""
    fit, accepted = case.fits[0], [lesion for lesion in case.lesions() if lesion.decision == "accepted"]
    method = f"LRSDSegmentation, method {fit.settings.method.upper()}, model {fit.model_name} ({fit.model_hash[:12]})."
    parts = [
        f'<p class="status">{escape(_status(case))}</p>',
        f'<div class="{case.verdict.level}">{paragraphs([*verdict_lines(case), *case.notes])}</div>',
        _organs(case),
        paragraphs([*parenchyma_lines(case), *target_lines(case)]),
        _in_three_d(case, accepted),
        _lesions(case, accepted),
        _key_images(case, accepted),
        _candidates(case),
        _liver_segments(case),
        _own_segments(case),
        _section("Overview", image(picture, "Slices with the outlines and the lesion map")),
        _section("What counts as organ", paragraphs(dict.fromkeys(fit.organ.extent for fit in case.fits))),
        f"<footer>{paragraphs([f'{_corrections(case)} {method} {METHOD_NOTE} {_RESEARCH}'])}</footer>",
    ]
    return page(case.label, "\n".join(filter(None, parts)), _STYLE + drawing.STYLE + _running_footer(case))


def _status(case: Case) -> str:
    review = case.corrections.review
    by, on = f" by {review.reviewer}" if review.reviewer else "", f" on {review.date}" if review.date else ""
    return f"{_STATUS[case.status]}{by}{on}."


def _corrections(case: Case) -> str:
    made = case.corrections
    reshaped = f"{len(made.reshapes)} surface edit(s), " if made.reshapes else ""
    return f"Corrections: {len(made.points)} border point(s), {reshaped}{'' if made.paint else 'no '}painted edits."


def _running_footer(case: Case) -> str:
    """Printed pages get parted, so each names its case. Every letter is given by its number, and so stays text."""
    words = f"{case.label[:_LONGEST_RUNNING_TITLE]}. {_STATUS[case.status]}. {_RESEARCH}"
    letters = "".join(f"\\{ord(letter):06x}" for letter in words)
    font = "font: 9px system-ui, sans-serif; color: #57606a"
    number = 'counter(page) " / " counter(pages)'
    return (
        f'@page {{ @bottom-left {{ content: "{letters}"; {font} }} @bottom-right {{ content: {number}; {font} }} }}\n'
    )


def _organs(case: Case) -> str:
    rows = [
        (
            organ.title,
            f"{organ.volume_ml:.0f} ml{' (incomplete)' if organ.incomplete else ''}",
            _hu(organ.mean_hu),
            f"{organ.lesion_count} ({organ.lesion_ml:.1f} ml)",
            organ.burden_text,
            f"{organ.candidate_count} ({organ.candidate_ml:.1f} ml)",
        )
        for organ in case.measurements()
    ]
    return table(Table(("Organ", "Volume", "Mean", "Accepted lesions", "Burden", "Undecided candidates"), rows))


def _in_three_d(case: Case, accepted: Sequence[Lesion]) -> str:
    views = "".join(f"<figure>{svg}<figcaption>{title}</figcaption></figure>" for title, svg in three_d_views(case))
    legend = ["Accepted lesions are green, and targets pink. Of many, only the largest are numbered."]
    return f'<section><div class="views">{views}</div>{_note(legend if accepted else [])}</section>'


def _lesions(case: Case, accepted: Sequence[Lesion]) -> str:
    if not accepted:
        return _section("Lesions", paragraphs(["None is accepted. That does not rule out a lesion."]))
    headings = "Lesion", "Organ", "Long axis", "Short axis", "Volume", "Mean", "Against healthy tissue"
    rows = [(_name(lesion), *_figures(case, lesion)) for lesion in accepted]
    notes = ["The long axis is the longest diameter in an axial slice, and the short axis is the longest across it."]
    if any(lesion.calipers.moved for lesion in accepted):
        notes.append("* Placed by hand.")
    return f"<h2>Lesions</h2>{table(Table(headings, rows))}{_note([' '.join(notes)])}"


def _key_images(case: Case, accepted: Sequence[Lesion]) -> str:
    if not accepted:
        return ""
    figures = "".join(
        f"<figure>{key_image(case, lesion)}<figcaption><strong>{_name(lesion)}</strong><br>"
        f"{lesion.diameter_mm:.1f} &times; {lesion.short_axis_mm:.1f} mm, z = {lesion.calipers.long.middle[2]:z.1f}"
        "</figcaption></figure>"
        for lesion in accepted
    )
    low, high = display_window(case)
    note = f"The long axis is yellow and the short axis blue. z is in mm. The window is {low:.0f} to {high:.0f} HU."
    return f'<h2>Key images</h2><div class="keys">{figures}</div>{_note([note])}'


def _candidates(case: Case) -> str:
    undecided = [lesion for lesion in case.lesions() if lesion.decision == "candidate"]
    if not undecided:
        return ""
    rows = [
        (str(each.id), *_figures(case, each), "" if each.confidence is None else f"{each.confidence:.0%}")
        for each in sorted(undecided, key=lambda lesion: -lesion.volume_ml)[:_MOST_CANDIDATE_ROWS]
    ]
    note = "Nobody has confirmed these. A learned classifier found them, and its confidence only ranks them."
    if any(lesion.is_outside for lesion in undecided):
        note += " One that is outside reaches beyond the organ's outline."
    if len(undecided) > len(rows):
        note += f" {len(undecided) - len(rows)} smaller ones are counted above and listed in report.json."
    headings = "Candidate", "Organ", "Long axis", "Short axis", "Volume", "Mean", "Against healthy", "Confidence"
    return _section("Undecided candidates", table(Table(headings, rows)) + _note([note]))


def _liver_segments(case: Case) -> str:
    tables = [f"<h2>{escape(title)}</h2>{table(cells)}" for title, cells in couinaud_tables(case)]
    # The warnings stay on one page with the figures that they are about.
    return f"<section>{tables[0]}{paragraphs(couinaud_notes(case))}</section>{''.join(tables[1:])}" if tables else ""


def _own_segments(case: Case) -> str:
    rows = [(each.name, f"{volume_ml(each.region):.1f} ml") for each in case.structures() if each.kind == "segment"]
    body = f'<div class="names">{table(Table(("Name", "Volume"), rows))}</div>' + _note(["They are not in the burden."])
    return _section("Other segments", body) if rows else ""


def _name(lesion: Lesion) -> str:
    return f"Lesion {lesion.id}{', target' if lesion.is_target else ''}"


def _figures(case: Case, lesion: Lesion) -> tuple[str, ...]:
    return (
        case.fits[lesion.value - 1].organ.title + (", outside" if lesion.is_outside else ""),
        *(
            f"{'* ' if each.moved else ''}{each.length_mm:.1f} mm"
            for each in (lesion.calipers.long, lesion.calipers.short)
        ),
        f"{lesion.volume_ml:.1f} ml" if lesion.volume_ml >= 0.05 else "< 0.1 ml",
        _hu(lesion.mean_hu),
        "unknown" if lesion.mean_hu is None else f"{lesion.contrast_hu:+.0f} HU",
    )


def _hu(mean: float | None) -> str:
    return "unknown" if mean is None else f"{mean:z.0f} HU"


def _section(title: str, body: str) -> str:
    return f"<section><h2>{title}</h2>{body}</section>"


def _note(texts: Sequence[str]) -> str:
    return f'<div class="note">{paragraphs(texts)}</div>'
