"""Running a method's parts on one organ in one scan.

The search yields its states, so that the panel's steps, a progress bar and a plain run are one loop.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lrsd.errors import InputError, OrganNotFoundError
from lrsd.geometry.regions import bounds
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Triple, Volume
from lrsd.model.model import Model
from lrsd.pipeline import locate, outgrowths, refinement
from lrsd.pipeline.body_size import locate_at_adult_size
from lrsd.pipeline.field_of_view import FieldOfView
from lrsd.pipeline.fit import MARGIN_MM, Fit
from lrsd.pipeline.fitted_atlas import FittedAtlas
from lrsd.pipeline.methods import Parts, parts_of
from lrsd.pipeline.run import Estimate, Run
from lrsd.runtime.progress import Progress, part, silent
from lrsd.settings import DEFAULT, Settings
from lrsd.shape.alignment import similarity

_SEARCH_SHARE = 0.53
"""Of the time from the first shape to the result."""


@dataclass(frozen=True)
class SearchState:
    """The search after an iteration. Keep one to go back to it."""

    level: int
    iteration: int
    """How many are done at this level."""
    share: float
    """Of the whole search, from 0 to 1."""
    landmarks: np.ndarray
    """In the patient's millimetres."""
    estimate: Estimate = field(repr=False)
    """On the run's scale."""

    @property
    def finished(self) -> bool:
        return self.share >= 1


class Search:
    """Making one locates the organ and initialises. `inside` is a point in the organ, if it was found amiss."""

    def __init__(
        self,
        scan: Volume,
        model: Model,
        settings: Settings = DEFAULT,
        *,
        inside: Triple | None = None,
        progress: Progress = silent,
    ) -> None:
        if inside is not None and not scan.grid.contains(inside):
            raise InputError(f"The point {inside} lies outside the scan. Give a point inside the organ, in LPS mm.")
        self.model, self.settings, self._parts = model, settings, parts_of(settings)
        self._seconds: dict[str, float] = defaultdict(float)
        with self._timed("locate"):
            progress(f"Finding the {model.organ.title.lower()}", 0.0)
            self._field_of_view = FieldOfView.of(scan)
            as_given = Run(model, model.subject(self._field_of_view.scan), settings)
            self.run, located = locate_at_adult_size(as_given, self._parts.locate, inside)
        with self._timed("atlas"):
            progress("Fitting the atlas", 0.5)
            self.first = self._first_state(self._parts.initialise(self.run, located, None))

    @property
    def prior(self) -> Volume:
        """The patient's probabilistic atlas; without an atlas, the probability of organ that located it."""
        return FittedAtlas.of(self.run, self.first.estimate).prior

    @cached_property
    def modes(self) -> np.ndarray:
        """The shape model's, in the pose of the first shape."""
        return self._posed_modes(self.first.landmarks)

    def placed(self, state: SearchState, landmarks: np.ndarray) -> SearchState:
        """The same place in the search, with another shape to go on from."""
        return replace(
            state, landmarks=landmarks, estimate=replace(state.estimate, landmarks=landmarks * self.run.scale)
        )

    def moved(self, landmarks: np.ndarray) -> SearchState:
        """The first state for a first shape that the user has moved."""
        placed = landmarks * self.run.scale
        if not self.run.grid.contains(placed).any():
            raise InputError("The first shape lies outside the scan. Move it onto the organ.")
        if np.allclose(landmarks, self.first.landmarks, atol=0.01):
            return self.first
        return self._first_state(self._parts.initialise(self.run, locate.at_shape(self.run, placed), placed))

    def using(self, parts: Parts) -> "Search":
        """A search that goes on from where the organ was located, with other parts."""
        other = copy(self)
        other._parts = parts
        with self._timed("atlas"):
            other.first = other._first_state(parts.initialise(self.run, self.first.estimate.located, None))
        return other

    def completed(self, progress: Progress = silent) -> Fit:
        """Search to the end, and finish there."""
        state = self.first
        for state in self.states(self.first):
            progress("Searching for the surface", _SEARCH_SHARE * state.share)
        progress("Refining the border and looking for lesions", _SEARCH_SHARE)
        return self.finish(state)

    def states(self, state: SearchState) -> Iterator[SearchState]:
        """Algorithm 4, from after `state` to its end."""
        if self._parts.search is None:
            return
        each, estimate = self.settings.iterations, state.estimate
        steps = each * self.model.levels
        for step in range(round(state.share * steps), steps):
            level, done = divmod(step, each)
            with self._timed("search"):
                estimate = self._parts.search(self.run, estimate, level, done)
            yield SearchState(level, done + 1, (step + 1) / steps, estimate.landmarks / self.run.scale, estimate)

    def finish(self, state: SearchState) -> Fit:
        """The result at `state`. Before the search has ended, that is the shape as it stands."""
        run, model, estimate = self.run, self.model, state.estimate
        with self._timed("finish"):
            border = (self._parts.refine if state.finished else refinement.to_shape)(run, estimate)
        with self._timed("lesions"):
            lesions = self._parts.find_lesions(run, border, estimate)
        with self._timed("check"):
            checked = self._parts.check(run, estimate, border)
            checked = outgrowths.warned(run, checked, lesions.organ, lesions.candidates, estimate.landmarks)
        logits = _with_margin(self._to_patient(self._parts.take_in(run, lesions.organ, lesions.candidates)))
        if checked.verdict.incomplete or self._field_of_view.is_cropped:
            logits = self._field_of_view.visible(logits)
        return Fit(
            organ=model.organ,
            landmarks=state.landmarks,
            modes=self._posed_modes(state.landmarks),
            uncertainty=checked.uncertainty,
            logits=logits,
            healthy=self._to_patient(lesions.healthy),
            lesion_logits=self._to_patient(lesions.logits),
            candidates=tuple(replace(each, score=self._to_patient(each.score)) for each in lesions.candidates),
            verdict=checked.verdict,
            settings=self.settings,
            model_name=model.name,
            model_hash=model.hash,
            seconds=dict(self._seconds),
        )

    def _first_state(self, estimate: Estimate) -> SearchState:
        return SearchState(0, 0, float(self._parts.search is None), estimate.landmarks / self.run.scale, estimate)

    def _posed_modes(self, landmarks: np.ndarray) -> np.ndarray:
        pose = similarity(self.model.shapes.mean, landmarks)
        return (pose.apply(self.model.shapes.modes) - pose.shift).astype(np.float32)

    def _to_patient(self, volume: Volume) -> Volume:
        return volume.scaled(1 / self.run.scale)

    @contextmanager
    def _timed(self, key: str) -> Iterator[None]:
        """`key` is the step's name in a report's `seconds`."""
        start = time.perf_counter()
        yield
        self._seconds[key] += time.perf_counter() - start


def fit_organ(
    scan: Volume,
    model: Model,
    settings: Settings = DEFAULT,
    *,
    inside: Triple | None = None,
    progress: Progress = silent,
) -> Fit:
    """Run the method to its end."""
    search = Search(scan, model, settings, inside=inside, progress=part(progress, 0.0, 0.25))
    return search.completed(part(progress, 0.25, 1.0))


@contextmanager
def offering_others(model: Model, models: Sequence[Model]) -> Iterator[None]:
    """A patient with one lung is refused for "lungs", and must learn how to get the other."""
    try:
        yield
    except OrganNotFoundError as error:
        offers = [
            f"To segment the {other.organ.title.lower()} alone, choose it as the organ (--organ {other.organ.name})."
            for other in models
            if other is not model
        ]
        raise OrganNotFoundError(" ".join([str(error), *offers])) from error


def _with_margin(logits: Volume) -> Volume:
    """The logits on their own lattice, out to a fit's margin. At the scan's edge they go on as they are."""
    box, more = bounds(logits.array > 0), int(MARGIN_MM / logits.grid.spacing[0]) + 1
    return resample(logits, logits.grid.cropped(tuple(slice(axis.start - more, axis.stop + more) for axis in box)))
