"""A simulated user for each surface tool uses it once on each automatic result, at the worst error that suits it.

    python Testing/benchmarks/surface_tools.py DATASET [--organ liver] [--results DIR] [--lesions]

It measures on the Ts scans. With --lesions, the target is the candidate that overlaps a labelled lesion most. Times are
CPU seconds, and include the edit's new mask and mesh.
"""

import argparse
import sys
import time
from collections import defaultdict
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from contourpy import contour_generator
from scipy import ndimage
from scipy.spatial import ConvexHull, KDTree

sys.path.insert(0, str(Path(__file__).parents[1]))

from lrsd.errors import ResultError
from lrsd.evaluation.simulated_user import Errors
from lrsd.export.surface_files import structure_mesh
from lrsd.geometry.contouring import mesh_of
from lrsd.geometry.masks import largest_component
from lrsd.geometry.regions import coarser_grid, hull, reframe, tight, values_in
from lrsd.geometry.resampling import resample
from lrsd.io.reading import read_labels
from lrsd.tools.border_points import add_points
from lrsd.tools.cut import cut_by_curve, cut_by_plane
from lrsd.tools.drag import Grab, drag
from lrsd.tools.mesh_edit import take_mesh
from lrsd.tools.part import add_part, remove_part
from lrsd.tools.redraw import redraw_contour
from lrsd.tools.smooth import smooth_patch
from lrsd.training.clicks.labelled_results import results_on

VOXEL_MM = 1.5
RIGHT_WITHIN_MM = 1.5
LEAST_PART_DEPTH_MM = 5.0


class User:
    """Knows the truth. Each method gives a tool with its input, or None if the result has no error for that tool."""

    def __init__(self, case, value, truth, lesion=None):
        self.case, self.value, self.lesion = case, value, lesion
        self.grid = hull(case.scan_grid, [tight(truth).grid, self.region(case).grid], 5.0)
        self.found, self.truth = reframe(self.region(case), self.grid), reframe(truth, self.grid)
        self.coarse = coarser_grid(self.grid, VOXEL_MM)
        self.inside, self.wanted = (resample(each, self.coarse).array > 0.5 for each in (self.found, self.truth))
        self.errors = Errors.between(self.found, self.truth)
        self.worst = self.errors.mm.argmax()

    def region(self, case):
        return case.organ_masks()[self.value - 1] if self.lesion is None else case.lesion(self.lesion).region

    def mesh(self, case):
        name = case.fits[self.value - 1].organ.name if self.lesion is None else f"lesion-{self.lesion}"
        return structure_mesh(case, name)

    def point(self):
        return partial(add_points, points=[self.errors.clicks[self.worst]])

    def drag(self):
        """From the surface at the worst place, with a radius as large as the error is wide halfway."""
        start, end = self.errors.places[self.worst], self.errors.clicks[self.worst]
        vertices = self.mesh(self.case).vertices
        start = vertices[np.linalg.norm(vertices - start, axis=1).argmin()]
        middle = (start + end) / 2
        box = self.coarse.box(np.array([middle]), 50.0)
        right = self.coarse.cropped(box).points(np.argwhere(self.inside[box] == self.wanted[box]))
        return partial(drag, start=start, end=end, radius_mm=max(2 * np.linalg.norm(right - middle, axis=1).min(), 5))

    def redraw(self):
        """Along the true contour through the worst place's axial slice, for as long as the result's is wrong."""
        k, *place = np.round(self.grid.indices(self.errors.clicks[self.worst])).astype(int)
        true, found = (self._contours(each.array[k], k) for each in (self.truth, self.found))
        if not true or not found:
            return None
        click = self.grid.points([k, *place])
        line = min(true, key=lambda line: np.linalg.norm(line - click, axis=1).min())[:-1]
        line = np.roll(line, -np.linalg.norm(line - click, axis=1).argmin(), axis=0)
        right = np.flatnonzero(KDTree(np.vstack(found)).query(line)[0] < RIGHT_WITHIN_MM)
        if not len(right) or not right[0]:
            return None
        return partial(redraw_contour, points=np.vstack([line[right[-1] :], line[: right[0] + 1]]), normal=(0, 0, 1))

    def cut_by_plane(self):
        """Through the largest leak's base, if the leak stands out: under a third of what lies beyond may be true."""
        if self.leak is None:
            return None
        base, middle = (self.coarse.points(np.argwhere(each)) for each in (self.base, self.leak[0]))
        point, normal = base.mean(axis=0), middle.mean(axis=0) - base.mean(axis=0)
        pieces, _ = ndimage.label(self.inside & ((self.coarse.points() - point) @ normal > 0))
        beyond = np.isin(pieces, np.setdiff1d(pieces[self.leak[0]], 0))
        return partial(cut_by_plane, point=point, normal=normal) if self.wanted[beyond].mean() < 1 / 3 else None

    def cut_by_curve(self):
        """Round the largest leak in its widest axial slice, as deep as the leak is high."""
        if self.leak is None:
            return None
        areas = self.leak[0].sum(axis=(1, 2))
        around = ndimage.binary_dilation(self.leak[0][k := areas.argmax()], iterations=2) & ~self.wanted[k]
        pixels = np.argwhere(around)
        loop = self.coarse.points(np.insert(pixels[ConvexHull(pixels).vertices], 0, k, axis=1))
        return partial(cut_by_curve, points=loop, depth_mm=np.count_nonzero(areas) * self.coarse.spacing[2] / 2)

    def remove_part(self):
        return self.leak and partial(remove_part, point=self.leak[1])

    def add_part(self):
        missed = self._largest(self.wanted & ~self.inside)
        return missed and partial(add_part, point=missed[1])

    def smooth(self):
        """Where the mask stands out most from its own blur."""
        blurred = ndimage.gaussian_filter(self.inside.astype(np.float32), 4 / np.array(self.coarse.spacing[::-1]))
        place = np.unravel_index(np.argmax(self.inside - blurred), blurred.shape)
        return partial(smooth_patch, point=self.coarse.points(place))

    def true_mesh(self):
        """The true surface, as a mesh editor would give it."""
        return partial(take_mesh, mesh=mesh_of(tight(self.truth), self.case.scan_grid))

    @cached_property
    def leak(self):
        return self._largest(self.inside & ~self.wanted)

    @property
    def base(self):
        return ndimage.binary_dilation(self.leak[0], iterations=3) & self.wanted

    def _largest(self, error):
        """The largest thick piece of an error, and its deepest point."""
        piece = largest_component(ndimage.binary_opening(error))
        depth = ndimage.distance_transform_edt(piece, self.coarse.spacing[::-1])
        deepest = self.coarse.points(np.unravel_index(depth.argmax(), depth.shape))
        return (piece, deepest) if depth.max() >= LEAST_PART_DEPTH_MM else None

    def _contours(self, plane, k):
        lines = contour_generator(z=np.pad(plane, 1).astype(float)).lines(0.5)
        return [self.grid.points(np.insert(line[:, ::-1] - 1, 0, k, axis=1)) for line in lines]


TOOLS = ("point", "drag", "redraw", "cut_by_plane", "cut_by_curve", "remove_part", "add_part", "smooth", "true_mesh")


def uses(user):
    """For each tool that has an error to work on: its name, its input, the new case or None, and the seconds."""
    user.case.surface(), user.mesh(user.case)
    for name in TOOLS:
        if tool := getattr(user, name)():
            started = time.process_time()
            try:
                case = user.case.with_edit(tool(user.case, lesion=user.lesion))
                user.mesh(case)
            except ResultError:
                case = None
            yield name, tool, case, time.process_time() - started


def mended_and_spoiled_ml(user, case):
    changed = reframe(user.region(case), user.grid).array != user.found.array
    wrong = user.found.array != user.truth.array
    return [np.count_nonzero(changed & each) * user.grid.voxel_ml for each in (wrong, ~wrong)]


def frame_seconds(user):
    grab = Grab(user.case, user.mesh(user.case).vertices[0], 40.0, lesion=user.lesion)
    started = time.process_time()
    for step in range(10):
        grab.preview(grab.start + step + 1)
    return (time.process_time() - started) / 10


def lesion_user(case, value, labels):
    pieces = labels.with_array(ndimage.label(labels.array == 2)[0])
    counts = {each.id: np.bincount(values_in(pieces, each.region), minlength=2)[1:] for each in case.lesions()}
    best = max(counts, key=lambda number: counts[number].max(), default=None)
    if best is None or not counts[best].any():
        return None
    return User(case, value, pieces.with_array(pieces.array == counts[best].argmax() + 1), best)


def run(users):
    rows, frames = defaultdict(list), []
    for user in users:
        for name, _, case, seconds in uses(user):
            rows[name].append((*((np.nan,) * 2 if case is None else mended_and_spoiled_ml(user, case)), seconds))
        frames.append(frame_seconds(user))
    print("| Tool | Uses | Refused | Did more harm than good | Mended, ml | Spoiled, ml | CPU s: median, most |")
    print("|---" * 7 + "|")
    for name in filter(rows.get, TOOLS):
        mended, spoiled, seconds = np.transpose(rows[name])
        counts = f"{len(seconds)} | {np.isnan(mended).sum()} | {np.sum(spoiled > mended)}"
        volumes = f"{np.nansum(mended):.0f} | {np.nansum(spoiled):.0f}"
        print(f"| {name} | {counts} | {volumes} | {np.median(seconds):.2f}, {seconds.max():.2f} |")
    print(f"\nA frame of a drag's preview with a radius of 40 mm: at most {1000 * max(frames):.1f} ms.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--organ", default="liver")
    parser.add_argument("--results", type=Path, help="result folders, named after their scans")
    parser.add_argument("--lesions", action="store_true", help="for a liver data set, whose label 2 is lesion")
    options = parser.parse_args()
    results = results_on("Ts", options.dataset, options.organ, stored=options.results)
    if options.lesions:
        folder = options.dataset / "labelsTs"
        users = (lesion_user(case, value, read_labels(folder / f"{name}.nii.gz")) for name, case, value, *_ in results)
    else:
        users = (User(case, value, truth) for _, case, value, truth, *_ in results)
    run(filter(None, users))


if __name__ == "__main__":
    main()
