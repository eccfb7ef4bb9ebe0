"""One organ in one scan: locate it, fit the atlas, search for its surface, finish.

The search yields its states, so that the panel's steps, a progress bar and a plain run are one loop.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from lrsd.atlas.fitting import PatientAtlas, first_mask, fit_atlas, healthy_image
from lrsd.errors import InputError
from lrsd.geometry.denoising import denoise
from lrsd.geometry.resampling import coarsened, resample, smooth
from lrsd.geometry.volume import Grid, Triple, Volume
from lrsd.model.model import Model
from lrsd.pipeline import verdict
from lrsd.pipeline.fit import MARGIN_MM, Fit
from lrsd.predictors import stages
from lrsd.predictors.features import Guide, View
from lrsd.predictors.prediction import MAX_LOGIT, Evidence, healthy_level, near_click, of_shape, tidied, widened
from lrsd.runtime.progress import Progress, part, silent
from lrsd.settings import DEFAULT, Settings
from lrsd.shape import search
from lrsd.shape.alignment import similarity
from lrsd.shape.outline import Outline
from lrsd.shape.profiles import profile_targets
from lrsd.srdm.fitting import fit_srdm

ATLAS_SPACING_MM = 4.0
_SMOOTHING_MM = 1.4
"""Voxels are judged one by one, which leaves spikes where the odds are even."""
_LEAN = 0.25
"""Log-odds added at the end. In cross-validation the classifiers left out a little more than they took in."""


@dataclass(frozen=True)
class SearchState:
    """The search after an iteration. Keep one to go back to it."""

    level: int
    iteration: int
    """How many are done at this level."""
    landmarks: np.ndarray
    share: float
    """Of the whole search, from 0 to 1."""
    evidence: Evidence = field(repr=False)
    outset: tuple[Evidence, Evidence] = field(repr=False)
    """What the two stages before the search believed."""
    atlas: PatientAtlas | None = field(repr=False)
    sparse: np.ndarray = field(repr=False)
    """The gross error, in mm, that the shape prior last took out at each landmark."""

    @property
    def finished(self) -> bool:
        return self.share >= 1


class Search:
    """Making one locates the organ and fits the atlas. `inside` is a point in the organ, if it was found amiss."""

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
        self.model, self.settings, self._original = model, settings, scan
        self._seconds: dict[str, float] = defaultdict(float)
        self._denoised: dict[Grid, Volume] = {}
        self._learned = settings.method == "lrsd" and settings.evidence == "learned"
        with self._timed("locate"):
            progress(f"Finding the {model.organ.title.lower()}", 0.0)
            self._scan = coarsened(scan, model.appearance.resolution, model.organ.window)
            located = self._judge(stages.LOCATE, None)
            if inside is not None:
                located = self._with_own_level(near_click(located, inside))
            verdict.require_found(located, model)
            coarse = self._judge(stages.COARSE, located)
            verdict.require_found(coarse, model)
        with self._timed("atlas"):
            progress("Fitting the atlas", 0.5)
            self.first = self._first_state(located, coarse)

    @property
    def prior(self) -> Volume:
        """The patient's probabilistic atlas; without an atlas, the chance of organ that located it."""
        return self.first.evidence.main_part if self.first.atlas is None else self.first.atlas.prior

    def moved(self, landmarks: np.ndarray) -> SearchState:
        """The first state for a first shape that the user has moved."""
        if not self._scan.grid.contains(landmarks).any():
            raise InputError("The first shape lies outside the scan. Move it onto the organ.")
        if np.allclose(landmarks, self.first.landmarks, atol=0.01):
            return self.first
        placed = of_shape(landmarks, self._scan.grid, self._spacing(stages.COARSE), 0.0, odds=1.5)
        evidence = self._judge(stages.COARSE, self._with_own_level(placed))
        verdict.require_found(evidence, self.model)
        if self.settings.method == "srdm":
            landmarks, atlas = self._carried_by_srdm(landmarks, evidence), None
        else:
            atlas = self._atlas(landmarks, evidence, replace(self.settings, registration="landmarks"))
        return replace(self.first, landmarks=landmarks, evidence=evidence, outset=(evidence, evidence), atlas=atlas)

    def states(self, state: SearchState) -> Iterator[SearchState]:
        """Algorithm 4, from after `state` to its end."""
        each = self.settings.iterations
        steps = each * len(stages.LEVELS)
        for step in range(round(state.share * steps), steps):
            level, done = divmod(step, each)
            with self._timed("search"):
                evidence = state.evidence
                if not self._learned:
                    targets = profile_targets(
                        self.model.profiles, self._level_image(state, level), state.landmarks, level
                    )
                else:
                    # The first level has the furthest to go, so it looks again from where the shape has got to.
                    if done == 0 or step == each // 2:
                        evidence = self._judge(stages.LEVELS[level], evidence, self._guide(state))
                        verdict.require_found(evidence, self.model)
                    targets = search.outline_targets(evidence.outline, state.landmarks)
                shape = search.iterate(
                    self.model.shapes, state.landmarks, targets, level, self._scan.grid, self.settings
                )
            state = replace(state, level=level, iteration=done + 1, share=(step + 1) / steps, evidence=evidence)
            state = replace(state, landmarks=shape.landmarks, sparse=shape.sparse)
            yield state

    def finish(self, state: SearchState) -> Fit:
        """The result at `state`. Before the search has ended, that is the shape as it stands."""
        model, landmarks, level_hu = self.model, state.landmarks, state.evidence.level_hu
        with self._timed("finish"):
            if follows := self._learned and state.finished:
                judged = self._judge(stages.FINISH, state.evidence, self._guide(state))
                odds = smooth(judged.organ, _SMOOTHING_MM)
                evidence = tidied(replace(judged, organ=odds.with_array(odds.array + _LEAN)), landmarks)
            else:
                judged = state.evidence
                drawn = of_shape(landmarks, self._scan.grid, self._spacing(stages.FINISH), level_hu, odds=MAX_LOGIT)
                evidence = tidied(replace(drawn, lesion=resample(judged.lesion, drawn.organ.grid)), landmarks)
        with self._timed("lesions"):
            healthy, lesion_logits = self._lesions(evidence, landmarks)
        with self._timed("check"):
            findings = verdict.Findings(
                model, self._original, self._scan, state.outset, judged, evidence, landmarks, state.sparse, follows
            )
            outcome = verdict.judge(findings)
        pose = similarity(model.shapes.mean, landmarks)
        return Fit(
            organ=model.organ,
            landmarks=landmarks,
            modes=(pose.apply(model.shapes.modes) - pose.shift).astype(np.float32),
            uncertainty=findings.doubt,
            logits=widened(evidence.organ, MARGIN_MM),
            healthy=healthy,
            lesion_logits=lesion_logits,
            verdict=outcome,
            settings=self.settings,
            model_name=model.name,
            model_hash=model.hash,
            seconds=dict(self._seconds),
        )

    def _first_state(self, rough: Evidence, evidence: Evidence) -> SearchState:
        shapes, scan = self.model.shapes, self._scan.grid
        centre = evidence.centre
        atlas = None
        if self.settings.method == "srdm":
            landmarks = self._carried_by_srdm(shapes.mean + centre, evidence)
        elif self.settings.registration == "landmarks" or self.settings.atlas == "none":
            landmarks = search.first_shape(shapes, evidence.outline, centre, scan)
            atlas = self._atlas(landmarks, evidence, self.settings)
        else:
            atlas = self._atlas(shapes.mean + centre, evidence, self.settings)
            assert atlas is not None
            mask = first_mask(atlas)
            landmarks = search.settled(shapes, atlas.landmarks, Outline.of(mask, search.OUTLINE_POINTS), scan)
        share = float(self.settings.method == "srdm")
        return SearchState(0, 0, landmarks, share, evidence, (rough, evidence), atlas, np.zeros(len(landmarks)))

    def _with_own_level(self, evidence: Evidence) -> Evidence:
        """Evidence that the user has put elsewhere, with the level of the tissue that is there."""
        image = resample(self._scan, evidence.organ.grid)
        return replace(evidence, level_hu=healthy_level(image.array, evidence.healthy.array))

    def _carried_by_srdm(self, landmarks: np.ndarray, evidence: Evidence) -> np.ndarray:
        image = self._atlas_image(landmarks)
        return fit_srdm(self.model.srdm, image, landmarks, self.settings, level_hu=evidence.level_hu)

    def _atlas(self, landmarks: np.ndarray, evidence: Evidence, settings: Settings) -> PatientAtlas | None:
        if settings.atlas == "none":
            return None
        image = self._atlas_image(landmarks)
        return fit_atlas(self.model.atlas, image, landmarks, settings, level_hu=evidence.level_hu)

    def _atlas_image(self, landmarks: np.ndarray) -> Volume:
        grid = Grid.around(landmarks, ATLAS_SPACING_MM, MARGIN_MM)
        return resample(self._scan, grid) if self._learned else self._denoised_on(grid)

    def _level_image(self, state: SearchState, level: int) -> Volume:
        return self._denoised_on(Grid.around(state.outset[1].body, self._spacing(stages.LEVELS[level]), MARGIN_MM))

    def _denoised_on(self, grid: Grid) -> Volume:
        if grid not in self._denoised:
            self._denoised[grid] = denoise(resample(self._scan, grid))
        return self._denoised[grid]

    def _lesions(self, evidence: Evidence, landmarks: np.ndarray) -> tuple[Volume, Volume]:
        """The low-rank image and the log-odds of lesion, now that no misfit of the surface lights up the rim."""
        image = resample(self._scan, Grid.around(evidence.body, ATLAS_SPACING_MM, MARGIN_MM))
        weights = resample(evidence.healthy, image.grid, fill=0)
        healthy = healthy_image(self.model.atlas, image, landmarks, level_hu=evidence.level_hu, weights=weights)
        seen = resample(self._scan, Grid.around(evidence.body, self._spacing(stages.LESIONS), 10))
        sparse = seen.with_array(smooth(seen, 2.0).array - resample(healthy, seen.grid).array)
        judged = self._judge(stages.LESIONS, evidence, Guide(landmarks, self.model.shapes.mean, None, sparse))
        # The lesion map is of the scan as given, in which a bright organ may lie above the window.
        above_window = healthy_level(resample(self._original, image.grid).array - image.array, weights.array)
        return healthy.with_array(healthy.array + above_window), judged.lesion_within(evidence)

    def _guide(self, state: SearchState) -> Guide:
        prior, sparse = (None, None) if state.atlas is None else (state.atlas.prior, state.atlas.sparse)
        return Guide(state.landmarks, self.model.shapes.mean, prior, sparse)

    def _judge(self, stage: stages.Stage, last: Evidence | None, guide: Guide | None = None) -> Evidence:
        return self.model.appearance.judge(View(stage, self._spacing(stage), self._scan, self.model.organ, last, guide))

    def _spacing(self, stage: stages.Stage) -> float:
        return stage.spacing_at(self.model.appearance.resolution)

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[stage] += time.perf_counter() - start


def fit_organ(
    scan: Volume,
    model: Model,
    settings: Settings = DEFAULT,
    *,
    inside: Triple | None = None,
    progress: Progress = silent,
) -> Fit:
    """Run the search to its end."""
    run = Search(scan, model, settings, inside=inside, progress=part(progress, 0.0, 0.25))
    state = run.first
    for state in run.states(run.first):
        progress("Searching for the surface", 0.25 + 0.4 * state.share)
    progress("Finishing the border and looking for lesions", 0.65)
    return run.finish(state)
