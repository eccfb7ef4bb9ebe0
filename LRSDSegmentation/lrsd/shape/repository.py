"""The shape repository of section 3.2 and its subgroups of section 3.4."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from lrsd.shape.alignment import align_shapes
from lrsd.solvers.clustering import spectral_clusters, squared_distances
from lrsd.solvers.statistics import draw, patient_shares, population_mean, population_modes, require_population

LEVELS = 3
_MOST_MODES = 32
DRAWN_SHAPES = 40


@dataclass(frozen=True)
class Subgroup:
    """Similar shapes, described within the whole population's modes so that they reveal no further direction."""

    centre: np.ndarray
    """The mean score on each mode."""
    spread: np.ndarray
    """The standard deviation of each score."""
    members: tuple[int, ...] = ()
    """Rows of the repository; none in a population-only model."""


@dataclass(frozen=True)
class ShapeModel:
    mean: np.ndarray
    """`[2562, 3]`, centred, and of the mean size."""
    modes: np.ndarray
    """`[n, 2562, 3]`, each one standard deviation long."""
    subgroups: tuple[tuple[Subgroup, ...], ...]
    """`l + 1` at level `l`, or as many as the number of patients allows."""
    repository: np.ndarray | None
    """The aligned training shapes, the paper's D_0."""
    patients: tuple[str, ...]

    def population(self) -> "ShapeModel":
        if self.repository is None:
            return self
        require_population(self.patients)
        subgroups = tuple(tuple(replace(group, members=()) for group in level) for level in self.subgroups)
        return replace(self, subgroups=subgroups, repository=None, patients=())

    def statistics(self, group: Subgroup) -> tuple[np.ndarray, np.ndarray]:
        """A subgroup's own mean shape and modes."""
        return self.mean + np.tensordot(group.centre, self.modes, 1), self.modes * group.spread[:, None, None]

    def columns(self, group: Subgroup) -> np.ndarray:
        """A subgroup's training shapes or, in a population-only model, shapes drawn from its statistics."""
        if self.repository is None:
            return draw(*self.statistics(group), DRAWN_SHAPES)
        return self.repository[list(group.members)]


def train_shapes(landmarks: Sequence[np.ndarray], patients: Sequence[str]) -> ShapeModel:
    aligned = align_shapes(np.asarray(landmarks))[0].astype(np.float32)
    mean = population_mean(aligned, patients)
    modes = population_modes(aligned, patients, _MOST_MODES)
    flat = modes.reshape(len(modes), mean.size)
    scores = (aligned - mean).reshape(len(aligned), -1) @ flat.T / np.square(flat).sum(axis=1)

    def subgroup(members: np.ndarray) -> Subgroup:
        shares = patient_shares([patients[member] for member in members])
        centre = shares @ scores[members]
        # A few shapes understate their spread, so the whole population's counts as three more.
        variance = (len(members) * shares @ np.square(scores[members] - centre) + 3) / (len(members) + 3)
        return Subgroup(centre.astype(np.float32), np.sqrt(variance, dtype=np.float32), tuple(members.tolist()))

    subgroups = tuple(tuple(map(subgroup, level)) for level in _nested_groups(aligned, patients))
    return ShapeModel(mean.astype(float), modes, subgroups, aligned, tuple(patients))


def _nested_groups(aligned: np.ndarray, patients: Sequence[str]) -> list[list[np.ndarray]]:
    """Cluster for the finest level, and join the two nearest groups for each coarser one.

    Groups that were not nested could differ by one patient, whose shape the difference of their means would give.
    """
    squares = squared_distances(aligned)
    labels = spectral_clusters(squares, patients, LEVELS)
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    levels = []
    for count in range(LEVELS, 0, -1):
        if len(groups) > count:
            pairs = combinations(groups, 2)
            first, second = min(pairs, key=lambda pair: squares[np.ix_(*pair)].mean())
            groups = [np.union1d(first, second), *(g for g in groups if g is not first and g is not second)]
        levels.append(groups)
    return levels[::-1]
