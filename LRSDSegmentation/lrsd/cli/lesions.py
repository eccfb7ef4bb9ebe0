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
) -> None:
    """List a result's lesions, or outline, refine, split, merge, accept and reject them. Points are LPS mm."""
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

    from lrsd import api
    from lrsd.export.folder import read_result
    from lrsd.io.reading import read_labels
    from lrsd.tools.lesion_at import add_lesion_at
    from lrsd.tools.lesion_decision import accept_from_diameter, decide
    from lrsd.tools.lesion_diameter import add_lesion_across
    from lrsd.tools.lesion_merge import merge_lesions
    from lrsd.tools.lesion_outline import add_painted_lesion, lesion_from_segment
    from lrsd.tools.lesion_refinement import refine_lesion
    from lrsd.tools.lesion_split import split_lesion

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
            each.decision,
            each.diameter_mm,
            each.volume_ml,
            "{:.1f},{:.1f},{:.1f}".format(*each.centre),
        )
        for each in case.lesions()
    ]
    if rows:
        show_table(Table(("Lesion", "Organ", "Decision", "Diameter, mm", "Volume, ml", "A point in it"), rows))
    else:
        typer.echo("No lesion is listed.")
