"""A small body, such as a child's, is segmented as if it had an adult's size: its voxels are called larger."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from lrsd.errors import OrganNotFoundError
from lrsd.geometry import mesh
from lrsd.geometry.volume import Triple, triple
from lrsd.pipeline.run import Located, Run

_ADULT_MM = 300.0
"""The usual diameter of the body in the training scans."""
_SLIM_MM, _SMALLER_THAN_ADULTS_MM = 280.0, 215.0
_SMALL_ORGAN, _LARGE_ORGAN = 0.5, 1.2
"""As shares of the mean shape's volume. The classifiers follow an organ between these sizes."""
_LARGEST_SCALE = 3.5
_MOST_HIDDEN = 0.18
"""As a share of the organ's outline."""
_MOST_AT_EDGE, _MOST_CUT_OUTLINE = 0.06, 0.33
"""As shares of the organ's volume and of the body's outline. With more of both, neither shows the patient's size."""


def locate_at_adult_size(
    run: Run, locate: Callable[[Run, Triple | None], Located], inside: Triple | None
) -> tuple[Run, Located]:
    """The run to go on with, and the organ in it. Only where the organ is small or missing is the body measured."""
    try:
        located = locate(run, inside)
    except OrganNotFoundError:
        if (enlarged := _enlarged(run, _SLIM_MM, _LARGEST_SCALE)) is None:
            raise
        return enlarged, locate(enlarged, _scaled(inside, enlarged))

    size = located.coarse.volume_ml / mesh.enclosed_ml(run.model.shapes.mean)
    if size > _SMALL_ORGAN:
        return run, located
    # An adult's organ is small too where it is cut off, and a tight field of view hides the body's size as well.
    outline = located.coarse.outline
    if run.field_of_view.hidden(outline.points, outline.normals).mean() > _MOST_HIDDEN:
        return run, located
    beyond = located.coarse.points[:, None] + 8 * np.vstack([np.eye(3), -np.eye(3)])
    at_edge = np.mean(~run.grid.contains(beyond).all(axis=1))
    if at_edge > _MOST_AT_EDGE and run.field_of_view.cut_outline_share() > _MOST_CUT_OUTLINE:
        return run, located
    under_mm = _SMALLER_THAN_ADULTS_MM if at_edge else _SLIM_MM
    # A model may itself be of small bodies, so the organ does not grow far past the size that it knows.
    if (enlarged := _enlarged(run, under_mm, (_LARGE_ORGAN / size) ** (1 / 3))) is not None:
        with suppress(OrganNotFoundError):
            return enlarged, locate(enlarged, _scaled(inside, enlarged))
    return run, located


def _enlarged(run: Run, under_mm: float, most: float) -> Run | None:
    """The run on an adult's scale, or `most` times as large, if the body's diameter is under `under_mm`."""
    diameter = run.field_of_view.body_diameter_mm()
    if not _ADULT_MM / _LARGEST_SCALE < diameter < under_mm:
        return None
    scale = min(_ADULT_MM / diameter, most)
    return Run(run.model, run.model.subject(run.subject.scan.scaled(scale)), run.settings, scale)


def _scaled(point: Triple | None, run: Run) -> Triple | None:
    return None if point is None else triple(run.scale * np.array(point))
