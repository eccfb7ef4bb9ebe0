"""The plot of the targets' sum, and lesions side by side."""

import io
import math
from typing import TYPE_CHECKING

import numpy as np

from lrsd.case.case import Case
from lrsd.case.follow_up.comparison import Comparison, LesionChange
from lrsd.case.follow_up.course import FollowUp
from lrsd.case.follow_up.response import progression_from_mm, response_from_mm
from lrsd.case.lesions import Lesion
from lrsd.case.structures import CANDIDATE_COLOUR, LESION_COLOUR
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Triple, triple

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PIXELS = 240


def sums_plot(follow_up: FollowUp, width: int = 700) -> bytes:
    """A PNG of the sum at each date, between the thresholds that held then. The reference must have a target."""
    from matplotlib.figure import Figure

    figure = Figure((width / 100, 2.9), dpi=100, layout="constrained")
    axes, dates, responses = figure.subplots(), follow_up.dates, follow_up.responses
    places = {number: (dates[number - 1] - dates[0]).days if dates else number for number in responses}
    x, each = list(places.values()), list(responses.values())
    sums = [np.nan if response.sum_mm is None else response.sum_mm for response in each]
    limits = [progression_from_mm(response.smallest_mm or 0) for response in each[1:]]
    axes.step(x, [limits[0], *limits], where="pre", color="#c62828", linestyle="--", label="Progression")
    axes.plot(x, [response_from_mm(sums[0])] * len(x), color="#2e7d32", linestyle="--", label="Response")
    axes.plot(x, sums, "o-", color="#1b4f9c", clip_on=False)
    for place, total, response in zip(x, sums, each, strict=True):
        text = f"{total:.1f}" + ("\nnew lesion" if response.new_lesions else "")
        axes.annotate(text, (place, total), xytext=(0, 8), textcoords="offset points", ha="center", size=8)
    if (smallest := follow_up.smallest) is not None:
        lowest = responses[smallest].sum_mm or 0
        axes.plot(places[smallest], lowest, "o", color="black", fillstyle="none", markersize=12, label="Smallest")
    axes.set_xticks(x, [dates[number - 1].isoformat() if dates else f"Date {number}" for number in places], size=8)
    axes.tick_params(axis="x", labelrotation=30 if len(x) * 90 > width or dates else 0)
    axes.margins(x=0.1)
    axes.set(ylabel="Sum of the targets, mm", ylim=(0, 1.2 * np.nanmax([*sums, *limits])))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=8)
    return _png(figure)


def places_of(step: Comparison, change: LesionChange) -> tuple[Triple, Triple]:
    """Where to look at each date: at the largest part's calipers, or else at the place of the other date's."""
    old, new = (
        max(lesions, key=lambda lesion: lesion.volume_ml).calipers.long.middle if lesions else None
        for lesions in (change.earlier, change.later)
    )
    if old is None:
        assert new is not None
        return step.to_earlier(new), new
    return old, new or step.to_later(old)


def side_by_side(step: Comparison, change: LesionChange) -> bytes:
    """A PNG of an axial slice at each date, at one scale, with calipers. Other lesions are dotted."""
    from matplotlib.figure import Figure

    figure = Figure((2.02 * _PIXELS / 100, _PIXELS / 100), dpi=100)
    side_mm = max(1.6 * max(change.diameters_mm), 110.0)
    sides = zip((step.earlier, step.later), (change.earlier, change.later), places_of(step, change), strict=True)
    for number, (case, lesions, place) in enumerate(sides):
        _draw(figure.add_axes((0.505 * number, 0, 0.495, 1)), case, lesions, place, side_mm)
    return _png(figure)


def _draw(axes: "Axes", case: Case, lesions: tuple[Lesion, ...], place: Triple, side_mm: float) -> None:
    (x, y, z), half, pixel = place, side_mm / 2, side_mm / (_PIXELS - 1)
    grid = Grid((1, _PIXELS, _PIXELS), (pixel, pixel, 0.5), triple([x - half, y - half, z]))
    extent, (low, high) = (x - half, x + half, y + half, y - half), case.fits[0].organ.window
    hu = resample(case.ct, grid, fill=low).array[0]
    axes.imshow(hu, "gray", vmin=low, vmax=high + 0.3 * (high - low), extent=extent)
    for lesion in case.lesions():
        if lesion.decision == "rejected" or math.dist(lesion.centre, place) > side_mm + lesion.diameter_mm:
            continue
        if (share := resample(lesion.region, grid, fill=0.0).array[0]).max() > 0.5:
            colour = np.divide(LESION_COLOUR if lesion.decision == "accepted" else CANDIDATE_COLOUR, 255)
            style = "solid" if lesion in lesions else "dotted"
            axes.contour(share, [0.5], colors=[colour], linewidths=0.8, linestyles=style, extent=extent, origin="upper")
    for lesion in lesions:
        if abs(lesion.calipers.long.middle[2] - z) < 0.5:
            for caliper in (lesion.calipers.long, lesion.calipers.short):
                axes.plot(*np.transpose([caliper.start, caliper.end])[:2], color="yellow", linewidth=0.8)
    if not lesions:
        axes.plot(x, y, "o", color="cyan", fillstyle="none", markersize=36, markeredgewidth=0.8)
    axes.text(
        0.02, 0.02, f"R    z = {z:.0f} mm", color="white", size=8, backgroundcolor="black", transform=axes.transAxes
    )
    axes.set(xlim=extent[:2], ylim=extent[2:])
    axes.set_axis_off()


def _png(figure: "Figure") -> bytes:
    figure.savefig(png := io.BytesIO(), format="png")
    return png.getvalue()
