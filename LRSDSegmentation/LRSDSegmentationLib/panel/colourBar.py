"""A colour bar in the panel. In a view it would lie over the anatomy."""

from collections.abc import Sequence

import qt

from lrsd.geometry.volume import Triple


def showColourBar(bar: qt.QWidget, stops: Sequence[float], colours: Sequence[Triple], label: str) -> None:
    """`bar` holds three labels in a row: the lowest value, the colours, and the highest value. `label` formats one."""
    low, gradient, high = (bar.layout().itemAt(index).widget() for index in range(3))
    low.text, high.text = (label.format(value=value) for value in (stops[0], stops[-1]))
    steps = ", ".join(
        f"stop:{(stop - stops[0]) / (stops[-1] - stops[0]):.3f} rgb{tuple(round(255 * part) for part in colour)}"
        for stop, colour in zip(stops, colours, strict=True)
    )
    if (style := f"background: qlineargradient(x1:0, y1:0, x2:1, y2:0, {steps})") != gradient.styleSheet:
        gradient.styleSheet = style
