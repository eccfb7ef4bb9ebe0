"""A follow-up as a page: the response, the sums, and each step's lesions side by side."""

from lrsd.case.follow_up.comparison import Comparison, LesionChange
from lrsd.case.follow_up.course import FollowUp
from lrsd.export import markup
from lrsd.export.follow_up import tables
from lrsd.export.follow_up.pictures import side_by_side

_MOST_PICTURES = 12
_STYLE = """
figure { display: inline-block; width: 49%; margin: 4px 1% 4px 0; break-inside: avoid }
figure img { margin: 0 }
"""


def follow_up_page(follow_up: FollowUp, plot: bytes | None) -> str:
    parts = [markup.tagged("h2", (lines := tables.response_lines(follow_up))[:1]), markup.paragraphs(lines[1:])]
    if cautions := tables.caution_lines(follow_up):
        parts.append(f'<div class="doubtful">{markup.paragraphs(cautions)}</div>')
    parts += [markup.table(tables.sums_table(follow_up)), markup.paragraphs([tables.SCOPE])]
    if plot is not None:
        parts.append(markup.image(plot, "The sum of the targets at each date"))
    for later, step in enumerate(follow_up.steps, 2):
        title = f"From date {tables.date_name(follow_up, later - 1)} to {tables.date_name(follow_up, later)}"
        followed = follow_up.responses[later - 1].targets if later > follow_up.reference else ()
        parts += [markup.tagged("h2", [title]), markup.table(tables.changes_table(step)), _pictures(step, followed)]
    parts.append("<footer>LRSDSegmentation. For research only: this is not a medical device.</footer>")
    return markup.page(f"Follow-up: {follow_up.cases[-1].label}", "\n".join(parts), _STYLE)


def _pictures(step: Comparison, targets: tuple[int, ...]) -> str:
    """Those that decide the response come first."""

    def is_target(change: LesionChange) -> bool:
        return any(lesion.id in targets for lesion in change.earlier)

    changes = sorted(step.changes, key=lambda each: (not is_target(each), each.kind != "new", -max(each.volumes_ml)))
    figures = []
    for change in changes[:_MOST_PICTURES]:
        names = " to ".join(tables.numbers(lesions) or "none" for lesions in (change.earlier, change.later))
        caption = f"{'Target' if is_target(change) else 'Lesion'} {names}: {tables.change_text(change)}"
        picture = markup.image(side_by_side(step, change), "The earlier scan, and the later on its right")
        figures.append(f"<figure>{picture}{markup.tagged('figcaption', [caption])}</figure>")
    more = len(changes) - len(figures)
    return "".join(figures) + markup.paragraphs([f"{more} more are in the table alone."] if more else [])
