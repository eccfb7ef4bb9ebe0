"""`lrsd couinaud`: a result's liver segments, and a resection."""

from typing import TYPE_CHECKING, Annotated

import typer

from lrsd.cli import options
from lrsd.cli.display import progress_bar, show_table

if TYPE_CHECKING:
    from lrsd.case.case import Case

Point = tuple[float, float, float]


def couinaud(
    folder: options.Result,
    plane: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=X,Y,Z[:X,Y,Z]",
            help="Move a plane to a point, and turn it to a normal; repeatable. The planes are right-vein, "
            "middle-vein, umbilical, right-portal, left-portal, caudate-right, caudate-front and caudate-left.",
        ),
    ] = None,
    confirm: Annotated[bool, typer.Option("--confirm", help="You have checked the planes against the veins.")] = False,
    resect: Annotated[
        str | None,
        typer.Option(metavar="WHAT", help="Segments such as 6,7; a resection such as right-hepatectomy; or none."),
    ] = None,
    cut: Annotated[
        str | None,
        typer.Option(metavar="X,Y,Z:X,Y,Z", help="A free plane: a point, and a normal towards what goes; or none."),
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Estimate the planes anew, in place of yours.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take the segments and the resection away.")] = False,
) -> None:
    """Divide a result's liver into Couinaud's segments, and measure what a resection would leave."""
    if remove and (plane or confirm or reset or resect is not None or cut is not None):
        raise typer.BadParameter("--remove goes with no other option.")
    moves = [_move_of(text) for text in plane or ()]
    resected = None if resect is None else _segments_of(resect)
    free_plane = None if cut is None or cut == "none" else _cut_of(cut)

    def planned(case: "Case") -> "Case":
        from lrsd.tools import couinaud as planes
        from lrsd.tools import resection

        if remove:
            return case.with_edit(planes.remove_segments(case))
        if reset or case.liver_segments is None:
            case = case.with_edit(planes.estimate_planes(case))
        for move in moves:
            case = case.with_edit(planes.move_plane(case, *move))
        if confirm:
            case = case.with_edit(planes.confirm_planes(case))
        if resected is not None:
            case = case.with_edit(resection.resect(case, resected))
        if cut is not None:
            case = case.with_edit(resection.place_cut(case, *free_plane) if free_plane else resection.remove_cut(case))
        return case

    with progress_bar() as progress:
        from lrsd import api
        from lrsd.export.couinaud_tables import couinaud_notes, couinaud_tables
        from lrsd.export.folder import COUINAUD

        progress("Dividing the liver", 0.2)
        case = api.update_result(folder, planned)
    for title, table in couinaud_tables(case):
        typer.echo(title)
        show_table(table)
    for note in couinaud_notes(case):
        typer.echo(note)
    where = "The result has no liver segments." if remove else f"The segments are in {folder / COUINAUD}."
    typer.echo(f"{where} Status: {case.status}.")


def _move_of(text: str) -> tuple[str, Point, Point | None]:
    name, _, place = text.partition("=")
    if not place:
        raise typer.BadParameter(f"“{text}” moves no plane. Give its name and a point, such as middle-vein=-40,0,12.")
    point, turned, normal = place.partition(":")
    return name, options.point_of(point), options.point_of(normal) if turned else None


def _cut_of(text: str) -> tuple[Point, Point]:
    point, _, normal = text.partition(":")
    if not normal:
        raise typer.BadParameter(f"“{text}” is no plane. Give a point and a normal, such as -80,10,12:-1,0,0.")
    return options.point_of(point), options.point_of(normal)


def _segments_of(text: str) -> list[int] | str:
    """Numbers, or the name of a standard resection."""
    if text == "none":
        return []
    from lrsd.case.couinaud.anatomy import NUMERALS

    numbers = {numeral: number for number, numeral in NUMERALS.items()}
    words = text.upper().replace(" ", "").split(",")
    if text[:1].isalpha() and words[0] not in numbers:
        return text
    try:
        return [numbers.get(word) or int(word) for word in words]
    except ValueError:
        raise typer.BadParameter(
            f"“{text}” is no list of segments. Give numbers from 1 to 8, such as 6,7 or VI,VII."
        ) from None
