"""A user who knows the true border, and clicks it where the result is most wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from lrsd.geometry.metrics import border_points, on_one_grid
from lrsd.geometry.volume import Triple, Volume


@dataclass(frozen=True)
class Errors:
    """One row for each border voxel of the truth and of the result."""

    places: np.ndarray
    mm: np.ndarray
    """The distance to the other border."""
    clicks: np.ndarray
    """The place itself on the true border, or else the true border's nearest point."""

    @classmethod
    def between(cls, result: Volume, truth: Volume) -> "Errors":
        theirs, ours = (border_points(mask) for mask in on_one_grid(truth, result))
        missed = KDTree(ours, balanced_tree=False).query(theirs)[0]
        leaked, nearest = KDTree(theirs, balanced_tree=False).query(ours)
        return cls(np.vstack([theirs, ours]), np.concatenate([missed, leaked]), np.vstack([theirs, theirs[nearest]]))

    def peaks(self, apart_mm: float) -> Iterator[int]:
        """The rows of the worst error, of the worst one away from that, and so on."""
        left = self.mm.copy()
        while left.max() > 0:
            yield (worst := int(left.argmax()))
            left[np.linalg.norm(self.places - self.places[worst], axis=1) < apart_mm] = 0

    def next_click(self, earlier: Sequence[Triple]) -> np.ndarray:
        """For the worst error that asks for a point which is not there yet."""
        fresh = np.all([np.linalg.norm(self.clicks - point, axis=1) > 2.0 for point in earlier], axis=0)
        return self.clicks[np.argmax(self.mm * fresh)]
