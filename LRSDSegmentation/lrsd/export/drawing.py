"""A picture with lines and text over it, as SVG within a page. Lengths are the patient's millimetres."""

import io
from base64 import b64encode
from html import escape

import numpy as np

from lrsd.case.structures import Colour

TARGET_COLOUR = (255, 110, 199)

STYLE = """
svg { display: block; width: 100% }
svg path { fill: none; stroke-linecap: round; stroke-linejoin: round; vector-effect: non-scaling-stroke }
svg text { fill: white; stroke: black; stroke-width: .22em; stroke-linejoin: round; paint-order: stroke;
  text-anchor: middle; dominant-baseline: central }
"""


def svg(pixels: np.ndarray, size_mm: np.ndarray, marks: list[str], description: str) -> str:
    """`pixels` is grey or RGB, and spans `size_mm` across and down."""
    from PIL import Image

    jpeg = io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=92, subsampling=0)
    width, height = size_mm
    return (
        f'<svg viewBox="0 0 {width:.1f} {height:.1f}" role="img" aria-label="{escape(description)}">'
        f'<image width="{width:.1f}" height="{height:.1f}" preserveAspectRatio="none" '
        f'href="data:image/jpeg;base64,{b64encode(jpeg.getvalue()).decode()}"/>{"".join(marks)}</svg>'
    )


def lines(polylines: list[np.ndarray], colour: Colour, width_px: float, name: str = "") -> str:
    path = "".join("M" + " ".join(map("{:.1f}".format, line.ravel().tolist())) for line in polylines)
    return f'<path class="{name}" d="{path}" stroke="rgb{colour}" stroke-width="{width_px}"/>'


def text(place: np.ndarray | tuple[float, float], words: str, size_mm: float) -> str:
    return f'<text x="{place[0]:.1f}" y="{place[1]:.1f}" font-size="{size_mm:.1f}">{escape(words)}</text>'
