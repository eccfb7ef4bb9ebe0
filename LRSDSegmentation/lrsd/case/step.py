"""The search one step at a time, with the user's pins and drags between the steps."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lrsd.case.case import Case
from lrsd.errors import InputError
from lrsd.geometry import mesh
from lrsd.geometry.volume import Grid, Triple, triple
from lrsd.io.scan import Scan
from lrsd.pipeline.fit import CROP_MARGIN_MM
from lrsd.pipeline.fitted_atlas import FittedAtlas
from lrsd.pipeline.runner import Search, SearchState, offering_others
from lrsd.tools.border.body_wall import is_beyond_body_wall
from lrsd.tools.border.shape_refit import landmarks_through
from lrsd.tools.drag import RADIUS_MM, Pull
from lrsd.tools.inputs import checked_length, misplaced, point_in_scan

_PIN_REACH_MM = 15.0
"""A pin draws the surface along this far around it, and further by its own distance from the surface."""
_SAME_PIN_MM = 5.0
"""A drag that starts this near to a pin takes the pin with it."""
_SNAP_MM = 25.0


@dataclass(frozen=True, eq=False)
class Shape:
    """An organ's mesh during the search."""

    landmarks: np.ndarray
    modes: np.ndarray
    """The shape model's, in this patient's space."""

    @cached_property
    def surface(self) -> np.ndarray:
        """Points on the mesh, a quarter as far apart as the landmarks."""
        return mesh.subdivide(*mesh.subdivide(self.landmarks, mesh.faces()))[0]

    def distances(self, point: ArrayLike) -> np.ndarray:
        return np.linalg.norm(self.landmarks - np.asarray(point), axis=1)

    def through(self, pins: Sequence[Triple]) -> np.ndarray:
        """The likeliest landmarks that meet the pins."""
        if not pins:
            return self.landmarks
        return landmarks_through(self, pins, _PIN_REACH_MM + max(self.distances(pin).min() for pin in pins))

    def pulled_at(self, place: ArrayLike, radius_mm: float) -> Pull:
        """A drag of the mesh from where it is nearest to `place`."""
        start = self.surface[np.linalg.norm(self.surface - np.asarray(place), axis=1).argmin()]
        inside = mesh.rasterise(self.landmarks, Grid.around(start[None], 2.0, radius_mm + 6))
        return Pull(mesh.Mesh(self.landmarks, mesh.faces()), inside, start, radius_mm, self)


@dataclass(frozen=True, eq=False)
class Step:
    """The search in one scan, between two iterations. Tuples have one entry for each organ.

    It is immutable: each method gives another step, so going back is keeping an earlier one.

    >>> case = first_step("scan.nii.gz").next().with_pins([(-95, 20, 0)]).result()  # doctest: +SKIP
    """

    scan: Scan = field(repr=False)
    label: str
    searches: tuple[Search, ...] = field(repr=False)
    states: tuple[SearchState, ...] = field(repr=False)
    pins: tuple[Triple, ...] = ()
    """The surface passes through these LPS points in this and every later step, and so does the result's border."""

    @property
    def level(self) -> int:
        """Of the hierarchical search, from 0."""
        return self.states[0].level

    @property
    def iteration(self) -> int:
        """How many are done at this level. The first shape has 0."""
        return self.states[0].iteration

    @property
    def finished(self) -> bool:
        return self.states[0].finished

    @property
    def landmarks(self) -> tuple[np.ndarray, ...]:
        """`[2562, 3]`, on the faces of `geometry.mesh`."""
        return tuple(state.landmarks for state in self.states)

    @property
    def gross_errors(self) -> tuple[np.ndarray, ...]:
        """E of LRSD-SM: the millimetres that the last iteration's shape prior took out at each landmark."""
        return tuple(state.estimate.sparse / search.run.scale for search, state in self._each)

    @property
    def atlases(self) -> tuple[FittedAtlas, ...]:
        return tuple(FittedAtlas.of(search.run, state.estimate) for search, state in self._each)

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return tuple(Shape(state.landmarks, search.modes) for search, state in self._each)

    def next(self) -> "Step":
        """After one more iteration of Algorithm 4. The last step is its own next."""
        if self.finished:
            return self
        states = tuple(next(search.states(state)) for search, state in self._each)
        return replace(self, states=states)._held(self._pins_by_organ)

    def following(self) -> Iterator["Step"]:
        step = self
        while not step.finished:
            yield (step := step.next())

    def with_pins(self, points: Iterable[ArrayLike]) -> "Step":
        """Takes the whole list, so that a pin can be added, moved or removed."""
        pins = tuple(dict.fromkeys(point_in_scan(self.scan.volume.grid, point) for point in points))
        for pin in pins:
            if pin not in self.pins:
                self._check_pin(pin)
        pinned = replace(self, pins=pins)
        return pinned._held(pinned._pins_by_organ)

    def dragged(self, start: ArrayLike, end: ArrayLike, radius_mm: float = RADIUS_MM) -> "Step":
        """Move the mesh from `start` to `end` as the drag tool does, and pin it there."""
        start, end = (point_in_scan(self.scan.volume.grid, point) for point in (start, end))
        organ, radius_mm = self._nearest_organ(start), checked_length("radius", radius_mm)
        shape, landmarks = self.shapes[organ], list(self.landmarks)
        if (gap := shape.distances(start).min()) > max(radius_mm, _SNAP_MM):
            raise misplaced(start, f"{gap:.0f} mm from the mesh")
        self._check_pin(end)
        landmarks[organ] = shape.pulled_at(start, radius_mm).preview(end)
        kept = [pin for pin in self.pins if math.dist(pin, start) > _SAME_PIN_MM]
        return self._at(landmarks).with_pins([*kept, end])

    def restarted(self, landmarks: Sequence[np.ndarray]) -> "Step":
        """The first step for other first shapes, to which the atlas is fitted anew. It has no pins."""
        if [np.shape(each) for each in landmarks] != [each.shape for each in self.landmarks]:
            raise InputError(f"A first shape is {mesh.LANDMARKS} points. Give one for each organ, as in `landmarks`.")
        return replace(self, states=tuple(map(Search.moved, self.searches, landmarks)), pins=())

    def result(self) -> Case:
        """Search to the end, refine, and find the lesions. The pins become the result's border points."""
        *_, last = self, *self.following()
        fits = []
        for search, state in last._each:
            with offering_others(search.model, [other.model for other in self.searches]):
                fits.append(search.finish(state))
        return Case.of(self.scan, fits, self.label).with_points(self.pins)

    @property
    def _each(self) -> Iterator[tuple[Search, SearchState]]:
        return zip(self.searches, self.states, strict=True)

    @property
    def _pins_by_organ(self) -> list[list[Triple]]:
        return [[pin for pin in self.pins if self._nearest_organ(pin) == organ] for organ in range(len(self.states))]

    def _nearest_organ(self, point: Triple) -> int:
        return int(np.linalg.norm(np.subtract(self.landmarks, point), axis=-1).min(axis=1).argmin())

    def _held(self, pins: Sequence[Sequence[Triple]]) -> "Step":
        """After the shape prior, which would take a pin for a gross error."""
        return self._at(list(map(Shape.through, self.shapes, pins))) if self.pins else self

    def _at(self, landmarks: Sequence[np.ndarray]) -> "Step":
        return replace(self, states=tuple(map(Search.placed, self.searches, self.states, landmarks)))

    def _check_pin(self, pin: Triple) -> None:
        """Refuse now what the result would refuse as a border point, as far as that can be known."""
        shape = self.shapes[self._nearest_organ(pin)]
        distances = shape.distances(pin)
        if distances.min() > CROP_MARGIN_MM:
            raise misplaced(pin, f"more than {CROP_MARGIN_MM:.0f} mm from the organ")
        is_inside = mesh.rasterise(shape.landmarks, Grid((1, 1, 1), triple(1), pin)).array.any()
        if not is_inside and is_beyond_body_wall(self.scan.volume, pin, shape.landmarks[distances.argmin()]):
            raise misplaced(pin, "beyond the body wall or outside the skin")
