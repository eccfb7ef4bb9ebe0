"""The commands that correct a result's surfaces, and export them."""

from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lrsd.cli import options
from lrsd.cli.display import progress_bar, show_case
from lrsd.cli.options import CURVE, LINE, curve_of, line_of, point_of
from lrsd.runtime.outputs import check_new_file

if TYPE_CHECKING:
    from lrsd.case.case import Case
    from lrsd.case.edits import Edit

_POINT = "X,Y,Z"


def correct(
    folder: options.Result,
    point: Annotated[list[str] | None, typer.Option(metavar=_POINT, help="A point on the true border.")] = None,
    drag: Annotated[
        list[str] | None, typer.Option(metavar=LINE, help="From a place on the surface to where it belongs.")
    ] = None,
    redraw: Annotated[
        list[str] | None, typer.Option(metavar=CURVE, help="A stretch of the true contour in one slice.")
    ] = None,
    cut_plane: Annotated[
        list[str] | None, typer.Option(metavar=LINE, help="A point at a leak's base, and the normal of the cut.")
    ] = None,
    cut_curve: Annotated[
        list[str] | None, typer.Option(metavar=CURVE, help="A closed curve round a leak, or round its neck.")
    ] = None,
    add_part: Annotated[list[str] | None, typer.Option(metavar=_POINT, help="A point inside a missed part.")] = None,
    remove_part: Annotated[list[str] | None, typer.Option(metavar=_POINT, help="A point inside a leak.")] = None,
    smooth: Annotated[list[str] | None, typer.Option(metavar=_POINT, help="The middle of a patch to smooth.")] = None,
    mesh: Annotated[Path | None, typer.Option(metavar="FILE", help="A closed STL or VTP, edited elsewhere.")] = None,
    radius: Annotated[
        float | None, typer.Option(metavar="MM", help="Of --drag and --smooth.  [default: 20 and 15]")
    ] = None,
    reach: Annotated[
        float | None, typer.Option(metavar="MM", help="How far --redraw and --cut-curve act beyond their slice.")
    ] = None,
    keep: Annotated[
        str | None,
        typer.Option(metavar=_POINT, help="A point on the side that --cut-plane keeps.  [default: the larger]"),
    ] = None,
    view: Annotated[
        str | None, typer.Option(metavar=_POINT, help="A direction along which --cut-curve cuts like scissors.")
    ] = None,
    lesion: Annotated[int | None, typer.Option(metavar="N", help="Correct this lesion, not the organ.")] = None,
) -> None:
    """Correct the surface of a result's organ or of one lesion. Points are LPS mm, and each tool is repeatable."""
    points, missed, leaks, patches = (
        list(map(point_of, each or ())) for each in (point, add_part, remove_part, smooth)
    )
    drags, planes = (list(map(line_of, each or ())) for each in (drag, cut_plane))
    strokes, loops = (list(map(curve_of, each or ())) for each in (redraw, cut_curve))
    kept, direction = (None if text is None else point_of(text) for text in (keep, view))
    if not any((points, missed, leaks, patches, drags, planes, strokes, loops, mesh)):
        raise typer.BadParameter("Say what to correct, such as --point=X,Y,Z or --drag=X,Y,Z:X,Y,Z.")
    for name, value, users, used in (
        ("--radius", radius, "--drag or --smooth", drags or patches),
        ("--reach", reach, "--redraw or --cut-curve", strokes or loops),
        ("--keep", keep, "--cut-plane", planes),
        ("--view", view, "--cut-curve", loops),
    ):
        if value is not None and not used:
            raise typer.BadParameter(f"{name} goes with {users}.")

    with progress_bar() as progress:
        from lrsd import api
        from lrsd.export.surface_files import read_mesh
        from lrsd.tools import border_points, cut, mesh_edit, part
        from lrsd.tools.drag import drag as drag_surface
        from lrsd.tools.redraw import redraw_contour
        from lrsd.tools.smooth import smooth_patch

        size: dict[str, Any] = {} if radius is None else {"radius_mm": radius}
        steps: list[Callable[..., Edit]] = [
            *([partial(mesh_edit.take_mesh, mesh=read_mesh(mesh))] if mesh else []),
            *(partial(cut.cut_by_plane, point=place, normal=normal, keep=kept) for place, normal in planes),
            *(partial(cut.cut_by_curve, points=loop, direction=direction, depth_mm=reach) for loop in loops),
            *(partial(part.remove_part, point=place) for place in leaks),
            *(partial(part.add_part, point=place) for place in missed),
            *(partial(redraw_contour, points=stroke, reach_mm=reach) for stroke in strokes),
            *(partial(drag_surface, start=start, end=end, **size) for start, end in drags),
            *(partial(smooth_patch, point=place, **size) for place in patches),
            *([partial(border_points.add_points, points=points)] if points else []),
        ]
        made: list[str] = []

        def take(case: "Case", step: Callable[..., "Edit"]) -> "Case":
            edit = step(case, lesion=lesion)
            edited = case.with_edit(edit)
            change = _volume_ml(edited, lesion) - _volume_ml(case, lesion)
            made.append(
                f"Done: {edit.action}. The volume has changed by {change:+z.1f} ml."
                if edit.changes
                else f"Nothing to change: {edit.action}."
            )
            return edited

        progress("Correcting the surface", 0.2)
        case = api.update_result(folder, lambda case: reduce(take, steps, case))
    typer.echo("\n".join(made))
    show_case(case)
    typer.echo(f"Border points: {len(case.points)}. Status: {case.status}.")


def _volume_ml(case: "Case", lesion: int | None) -> float:
    """A command shows no picture, so this is how its user learns that a tool took more than was meant."""
    from lrsd.geometry.regions import volume_ml

    return sum(map(volume_ml, case.organ_masks())) if lesion is None else case.lesion(lesion).volume_ml


def mesh(
    folder: options.Result,
    output: options.OutputFile,
    structure: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as left-lung, or a segment's name.  [default: the organ]")
    ] = None,
    lesion: Annotated[int | None, typer.Option(metavar="N", help="This lesion.")] = None,
    replace: options.Replace = False,
) -> None:
    """Export one structure's mesh as STL or VTP. `lrsd correct --mesh` takes it back after editing."""
    if structure is not None and lesion is not None:
        raise typer.BadParameter("Give --structure or --lesion, not both.")
    check_new_file(output, replace=replace)

    from lrsd.export.folder import read_result
    from lrsd.export.surface_files import export_mesh

    case = read_result(folder)
    if lesion is not None:
        structure = f"lesion-{case.lesion(lesion).id}"
    if structure is None:
        structure, *others = (fit.organ.name for fit in case.fits)
        if others:
            raise typer.BadParameter(f"Say which organ: --structure {' or '.join([structure, *others])}.")
    output.parent.mkdir(parents=True, exist_ok=True)
    export_mesh(case, structure, output)
    typer.echo(f"The mesh of {structure} is in {output}, in LPS millimetres.")
