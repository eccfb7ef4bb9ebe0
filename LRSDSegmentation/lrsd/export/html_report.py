"""The one-page report. It is a single file that loads nothing and runs nothing."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape

from lrsd.case.case import Case
from lrsd.export.report import verdict_lines
from lrsd.geometry.regions import volume_ml

_MOST_LESION_ROWS = 8
_STATUS = {"unreviewed": "Not reviewed", "approved": "Approved", "flagged": "Flagged"}
_STYLE = """
@page { size: A4; margin: 12mm }
body { font: 12px/1.35 system-ui, sans-serif; color: #1b1f23; max-width: 186mm; margin: 1em auto }
h1 { font-size: 20px; margin: 0; overflow-wrap: anywhere }
h2 { font-size: 13px; margin: 10px 0 2px }
p { margin: 3px 0 }
img { display: block; max-width: 100%; max-height: 115mm; margin: 8px auto }
table { border-collapse: collapse; width: 100% }
th, td { border-bottom: 1px solid #d0d7de; padding: 1px 6px; text-align: right }
th:first-child, td:first-child { text-align: left }
.good, .doubtful { border-left: 4px solid #2e7d32; background: #edf7ee; padding: 2px 8px; margin: 6px 0 }
.doubtful { border-color: #c77700; background: #fff4e0 }
footer { color: #57606a; margin-top: 10px }
"""


def html_report(case: Case, picture: bytes) -> str:
    fit = case.fits[0]
    painted = "painted edits" if case.corrections.paint else "no painted edits"
    reshaped = f"{len(reshapes)} surface edit(s), " if (reshapes := case.corrections.reshapes) else ""
    status = f"{_STATUS[case.status]}. Corrections: {len(case.points)} border point(s), {reshaped}{painted}."
    method = (
        f"LRSDSegmentation, method {fit.settings.method.upper()}, model {fit.model_name} ({fit.model_hash[:12]}). "
        "For research only: this is not a medical device."
    )
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{escape(case.label)}</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>{escape(case.label)}</h1>
{_paragraphs([status])}
<div class="{case.verdict.level}">{_paragraphs([*verdict_lines(case), *case.notes])}</div>
{_organs(case)}
<img alt="Slices with the outlines and the lesion map" src="data:image/png;base64,{b64encode(picture).decode()}">
<h2>Lesions and candidates</h2>
{_lesions(case)}
{_other_structures(case)}
<h2>What counts as organ</h2>
{_paragraphs(dict.fromkeys(fit.organ.extent for fit in case.fits))}
<footer>{_paragraphs([method])}</footer>
</body>
</html>
"""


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
    return _table(("Organ", "Volume", "Mean", "Accepted lesions", "Burden", "Undecided candidates"), rows)


def _lesions(case: Case) -> str:
    listed = [lesion for lesion in case.lesions() if lesion.decision != "rejected"]
    listed.sort(key=lambda lesion: (lesion.decision != "accepted", -lesion.volume_ml))
    if not listed:
        return _paragraphs(["None is listed. That does not rule out a lesion."])
    rows = [
        (
            f"{'Lesion' if lesion.decision == 'accepted' else 'Candidate'} {lesion.id}",
            case.fits[lesion.value - 1].organ.title + (", beyond its border" if lesion.is_outside else ""),
            f"{lesion.volume_ml:.1f} ml",
            f"{lesion.diameter_mm:.0f} mm",
            _hu(lesion.mean_hu),
            lesion.appearance,
            "" if lesion.confidence is None else f"{lesion.confidence:.0%}",
        )
        for lesion in listed[:_MOST_LESION_ROWS]
    ]
    remarks = ["Candidates are unconfirmed. A learned classifier found them, and its confidence only ranks them."]
    if len(listed) > len(rows):
        remarks.append(f"{len(listed) - len(rows)} more are counted above and listed in report.json.")
    heads = "Number", "Organ", "Volume", "Longest axial diameter", "Mean", "Against healthy tissue", "Confidence"
    return _table(heads, rows) + _paragraphs([" ".join(remarks)])


def _other_structures(case: Case) -> str:
    others = [each for each in case.structures() if each.kind not in ("organ", "lesion")]
    if not others:
        return ""
    rows = [(each.name, f"{volume_ml(each.region):.1f} ml") for each in others]
    return "<h2>Other segments</h2>\n" + _table(("Name", "Volume"), rows) + _paragraphs(["They are not in the burden."])


def _hu(mean: float | None) -> str:
    return "unknown" if mean is None else f"{mean:.0f} HU"


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [_tagged("th", heads), *(_tagged("td", row) for row in rows)]
    return "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>\n"


def _paragraphs(texts: Iterable[str]) -> str:
    return _tagged("p", texts)


def _tagged(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
