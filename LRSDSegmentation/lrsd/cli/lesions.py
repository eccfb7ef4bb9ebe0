"""The command that lists, outlines and decides a result's lesions."""

from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lrsd.cli import options
from lrsd.cli.display import show_case, show_table

if TYPE_CHECKING:
    from lrsd.case.case import Case
    from lrsd.case.edits import Edit

Step = Callable[["Case"], "Edit"]


def lesion(
    folder: options.Result,
    at: Annotated[
        list[str] | None, typer.Option(metavar="X,Y,Z", help="Outline and accept the lesion there; repeatable.")
    ] = None,
    diameter: Annotated[
        list[str] | None, typer.Option(metavar=options.LINE, help="The same, from its longest diameter; repeatable.")
    ] = None,
    from_segment: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Make a lesion of a segment that you added; repeatable.")
    ] = None,
    from_mask: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Make one lesion of a label map's non-zero voxels.")
    ] = None,
    refine: Annotated[
        int | None,
        typer.Option(metavar="N", help="The lesion that --inside and --outside refine.  [default: the one outlined]"),
    ] = None,
    inside: Annotated[
        list[str] | None, typer.Option(metavar="X,Y,Z", help="A point in a missed part; repeatable.")
    ] = None,
    outside: Annotated[list[str] | None, typer.Option(metavar="X,Y,Z", help="A point in a leak; repeatable.")] = None,
    split: Annotated[int | None, typer.Option(metavar="N", help="Split this lesion between the --part points.")] = None,
    part: Annotated[
        list[str] | None, typer.Option(metavar="X,Y,Z", help="A point in one part; give two or more.")
    ] = None,
    merge: Annotated[str | None, typer.Option(metavar="N,N", help="Make these lesions one.")] = None,
    accept: Annotated[list[str] | None, typer.Option(metavar="N[,N]", help="Accept these; repeatable.")] = None,
    reject: Annotated[list[str] | None, typer.Option(metavar="N[,N]", help="Reject these; repeatable.")] = None,
    reopen: Annotated[list[str] | None, typer.Option(metavar="N[,N]", help="Make these undecided again.")] = None,
    accept_from: Annotated[
        float | None,
        typer.Option(metavar="MM", help="Accept candidates of this diameter and over, and reject the rest."),
    ] = None,
    target: Annotated[list[str] | None, typer.Option(metavar="N[,N]", help="Mark these as target lesions.")] = None,
    no_target: Annotated[list[str] | None, typer.Option(metavar="N[,N]", help="Take that mark off these.")] = None,
    calipers: Annotated[
        int | None, typer.Option(metavar="N", help="The lesion that --long-axis and --short-axis measure.")
    ] = None,
    long_axis: Annotated[str | None, typer.Option(metavar=options.LINE, help="Its longest diameter, by hand.")] = None,
    short_axis: Annotated[str | None, typer.Option(metavar=options.LINE, help="Its short axis, by hand.")] = None,
    reset_calipers: Annotated[
        int | None, typer.Option(metavar="N", help="Measure this lesion from its outline again.")
    ] = None,
) -> None:
    """List a result's lesions, or outline, refine, split, merge, accept, reject and measure them. Points are LPS mm."""
    places, ins, outs, parts = ([options.point_of(text) for text in each or ()] for each in (at, inside, outside, part))
    lines = [options.line_of(text) for text in diameter or ()]
    accepted, rejected, reopened = (_numbers_of(each or []) for each in (accept, reject, reopen))
    if len({*accepted, *rejected, *reopened}) < len(accepted + rejected + reopened):
        raise typer.BadParameter("Give each lesion to only one of --accept, --reject and --reopen.")
    if (split is None) != (not parts):
        raise typer.BadParameter("--split N goes with a --part=X,Y,Z in each of its parts.")
    if refine is not None and not ins + outs:
        raise typer.BadParameter("--refine N needs points: --inside=X,Y,Z or --outside=X,Y,Z.")
    if ins + outs and refine is None and len(places) + len(lines) != 1:
        raise typer.BadParameter("Say which lesion the points refine: give --refine N, or one --at or --diameter.")
    long, short = (None if text is None else options.line_of(text) for text in (long_axis, short_axis))
    if (calipers is None) != (long is None and short is None):
        raise typer.BadParameter(f"--calipers N goes with --long-axis={options.LINE}, --short-axis or both.")
    marked, unmarked = _numbers_of(target or []), _numbers_of(no_target or [])
    if set(marked) & set(unmarked):
        raise typer.BadParameter("Give each lesion to only one of --target and --no-target.")

    from lrsd import api
    from lrsd.export.folder import read_result
    from lrsd.io.reading import read_labels
    from lrsd.tools import lesion_calipers
    from lrsd.tools.lesion_at import add_lesion_at
    from lrsd.tools.lesion_decision import accept_from_diameter, decide
    from lrsd.tools.lesion_diameter import add_lesion_across
    from lrsd.tools.lesion_merge import merge_lesions
    from lrsd.tools.lesion_outline import add_painted_lesion, lesion_from_segment
    from lrsd.tools.lesion_refinement import refine_lesion
    from lrsd.tools.lesion_split import split_lesion
    from lrsd.tools.lesion_targets import mark_targets

    made: list[Edit] = []
    steps: list[Step] = [partial(add_lesion_at, point=place) for place in places]
    steps += [partial(add_lesion_across, start=start, end=end) for start, end in lines]
    if ins + outs:
        steps.append(lambda case: refine_lesion(case, _lesion_of(made[0]) if refine is None else refine, ins, outs))
    steps += [partial(lesion_from_segment, segment=name) for name in from_segment or ()]
    if from_mask is not None:
        steps.append(partial(add_painted_lesion, mask=read_labels(from_mask)))
    if split is not None:
        steps.append(partial(split_lesion, lesion_id=split, points=parts))
    if merge is not None:
        steps.append(partial(merge_lesions, lesion_ids=_numbers_of([merge])))
    if accepted:
        steps.append(partial(decide, lesion_ids=accepted, decision="accepted"))
    if rejected:
        steps.append(partial(decide, lesion_ids=rejected, decision="rejected"))
    if reopened:
        steps.append(partial(decide, lesion_ids=reopened, decision="candidate"))
    if accept_from is not None:
        steps.append(partial(accept_from_diameter, least_mm=accept_from))
    if marked:
        steps.append(partial(mark_targets, lesion_ids=marked))
    if unmarked:
        steps.append(partial(mark_targets, lesion_ids=unmarked, is_target=False))
    if calipers is not None:
        steps.append(partial(lesion_calipers.move_calipers, lesion_id=calipers, long=long, short=short))
    if reset_calipers is not None:
        steps.append(partial(lesion_calipers.reset_calipers, lesion_id=reset_calipers))

    def take(case: "Case", step: Step) -> "Case":
        made.append(step(case))
        return case.with_edit(made[-1])

    case = api.update_result(folder, lambda case: reduce(take, steps, case)) if steps else read_result(folder)
    for edit in made:
        typer.echo(f"Done: {edit.action}." if edit.changes else f"Nothing to change: {edit.action}.")
    _show_lesions(case)
    show_case(case)


def _lesion_of(edit: "Edit") -> int:
    number = edit.inputs["lesion"]
    assert isinstance(number, int)
    return number


def _numbers_of(texts: list[str]) -> list[int]:
    try:
        return list(dict.fromkeys(int(word) for text in texts for word in text.split(",")))
    except ValueError:
        raise typer.BadParameter(
            f"“{' '.join(texts)}” is no list of lesions. Give numbers, such as 2 or 2,5."
        ) from None


def _show_lesions(case: "Case") -> None:
    from lrsd.runtime.tables import Table

    rows = [
        (
            each.id,
            case.fits[each.value - 1].organ.title + (", outside its mask" if each.is_outside else ""),
            each.decision + ", target" * each.is_target + ", calipers moved" * each.calipers.moved,
            each.diameter_mm,
            each.short_axis_mm,
            each.volume_ml,
            "{:.1f},{:.1f},{:.1f}".format(*each.centre),
        )
        for each in case.lesions()
    ]
    if rows:
        show_table(
            Table(
                ("Lesion", "Organ", "Decision", "Diameter, mm", "Short axis, mm", "Volume, ml", "A point in it"), rows
            )
        )
    else:
        typer.echo("No lesion is listed.")
