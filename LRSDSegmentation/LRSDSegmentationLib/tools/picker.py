"""One click in a view."""

from collections.abc import Callable

import numpy as np

from LRSDSegmentationLib.tools.sketch import Sketch


class Picker(Sketch):
    """`picked` gets the click as RAS, in the space of the parent that `start` was given."""

    def __init__(self, picked: Callable[[np.ndarray], None], ended: Callable[[], None]) -> None:
        super().__init__(lambda points: picked(points[0]), ended)
