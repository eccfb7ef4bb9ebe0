"""Pairing lesions across dates, and telling patients apart, on the labelled training scans.

    python Testing/benchmarks/pairing.py ../shared/data

Each later date is a bent, turned and shifted copy of a scan's labels on another grid. In the "changed" copies the
lesions also grow, shrink, vanish and appear, and the organ's outline is wrong by a few millimetres. No landmarks are
given, as when two results come from different models.
"""

import argparse
import csv
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from lrsd.case.follow_up.identity import Likeness, surroundings_correlation
from lrsd.case.follow_up.pairing import Blob, expected_error_mm, pair_lesions
from lrsd.geometry.alignment import Outline, align
from lrsd.geometry.regions import tight
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume

KINDS = {"bent": (4.0, False), "bent twice as far": (8.0, False), "bent and changed": (4.0, True)}
"""The bend's standard deviation along each axis in mm, and whether the disease changes."""


def smooth_noise(grid, random, step_mm):
    lattice = Grid.around(grid.corners, step_mm, step_mm)
    cubic = ndimage.zoom(random.normal(size=lattice.shape), 4, order=3)
    fine = Grid(
        cubic.shape,
        tuple((np.array(lattice.shape) - 1)[::-1] * step_mm / (np.array(cubic.shape) - 1)[::-1]),
        lattice.origin,
    )
    return resample(Volume(cubic / cubic.std(), fine), grid).array


def nearest(volume, points):
    indices = np.moveaxis(volume.grid.indices(points), -1, 0)
    return ndimage.map_coordinates(volume.array, indices, order=0, mode="grid-constant")


def later_date(organ, lesions, random, bend_mm, changed):
    """The organ, and its lesions under their earlier numbers. New ones get higher numbers."""
    middle, shift = organ.grid.corners.mean(axis=0), random.uniform(-60, 60, 3)
    grid = Grid.around(organ.grid.corners + shift, np.array([1.8, 1.8, 3.0]), 25.0)
    matrix = Rotation.from_rotvec(random.normal(0, 4, 3), degrees=True).as_matrix() * random.uniform(0.94, 1.06, 3)
    source = (grid.points() - shift - middle) @ matrix + middle
    source += bend_mm * np.stack([smooth_noise(grid, random, 70.0) for _ in range(3)], axis=-1)
    moved, inside = nearest(lesions, source), nearest(organ.with_array(organ.array.view(np.uint8)), source) > 0
    if not changed:
        return Volume(inside, grid), Volume(moved, grid)
    grown = np.zeros_like(moved)
    balls = [grid.points(each) for each in random.choice(np.argwhere(inside & (moved == 0)), 2)]
    boxes = ndimage.find_objects(moved)
    for number in np.argsort(
        [0, *(-np.count_nonzero(moved[box] == n) if box else 0 for n, box in enumerate(boxes, 1))]
    ):
        if number and (box := boxes[number - 1]) and random.random() > 0.15:
            region = Volume((moved[box] == number).view(np.uint8), grid.cropped(box))
            centre, scale = Blob.of(region).centre, np.exp(random.uniform(-0.4, 0.4))
            near = grid.box((region.grid.corners - centre) * scale + centre, 3.0)
            held = nearest(region, (grid.cropped(near).points() - centre) / scale + centre) > 0
            grown[near][held & inside[near]] = number
    for number, centre in enumerate(balls, int(lesions.array.max()) + 1):
        near = grid.box(centre[None], 9.0)
        grown[near][np.linalg.norm(grid.cropped(near).points() - centre, axis=-1) < random.uniform(3, 8)] = number
    error = 2.0 * np.stack([smooth_noise(grid, random, 25.0) for _ in range(3)], axis=-1)
    inside = nearest(organ.with_array(organ.array.view(np.uint8)), source + error) > 0
    return Volume(inside | (grown > 0), grid), Volume(grown, grid)


def pieces(labels):
    return labels.with_array(ndimage.label(labels.array, np.ones((3, 3, 3)))[0].astype(np.int16))


def blobs(numbered):
    return {
        number: Blob.of(Volume(numbered.array[box] == number, numbered.grid.cropped(box)))
        for number, box in enumerate(ndimage.find_objects(numbered.array), 1)
    }


def completed(links, earlier, later):
    """With a pair for each lesion that is gone or new."""
    gone, new = set(earlier) - {link[0] for link in links}, set(later) - {link[1] for link in links}
    return {*links, *((number, None) for number in gone), *((None, number) for number in new)}


def trial(outline, organ, lesions, earlier, random, kind):
    """The true pairs and the found ones. Lesions that touch at the later date have merged."""
    later_organ, origins = later_date(organ, lesions, random, *kind)
    numbered = pieces(origins)
    held = numbered.array > 0
    true = {(old, new) for old, new in zip(origins.array[held].tolist(), numbered.array[held].tolist(), strict=True)}
    started = time.process_time()
    later = blobs(numbered)
    alignment, misfit_mm = align(outline, Outline.of(tight(later_organ), later_organ.grid))
    links, _ = pair_lesions(earlier, later, alignment, expected_error_mm(misfit_mm))
    seconds = time.process_time() - started
    true = {link for link in true if link[0] in earlier}
    return completed(true, earlier, later), completed(links, earlier, later), seconds


def pairing(labels, seed):
    totals = {name: np.zeros(5) for name in KINDS}
    for index, (outline, organ, whole) in enumerate(labels.values()):
        lesions = pieces(tight(whole.with_array(whole.array == 2)))
        if not lesions.array.any():
            continue
        earlier = blobs(lesions)
        for name, kind in KINDS.items():
            true, found, seconds = trial(outline, organ, lesions, earlier, np.random.default_rng([seed, index]), kind)
            totals[name] += 1, len(true), len(true & found), len(found - true), seconds
    print("| Copies | Scans | True pairs | Found | Wrong pairs | CPU s a scan |\n|---|---|---|---|---|---|")
    for name, (scans, true, right, wrong, seconds) in totals.items():
        print(f"| {name} | {scans:.0f} | {true:.0f} | {right / true:.1%} | {wrong:.0f} | {seconds / scans:.2f} |")


def identity(labels, patients, others):
    """All pairs of one patient, and a seeded sample of `others` pairs of two."""
    pairs = list(combinations(labels, 2))
    same = [pair for pair in pairs if patients[pair[0].name] == patients[pair[1].name]]
    different = [pair for pair in pairs if pair not in same]
    sample = [different[index] for index in np.random.default_rng(0).permutation(len(different))[:others]]
    scans = {path: Volume.of(sitk.ReadImage(str(path).replace("labelsT", "imagesT"))) for path in labels}
    print("\n| Scans of | Pairs | Misfit, mm | Correlation | Refused | Warned of |\n|---|---|---|---|---|---|")
    for name, chosen in (("one patient", same), ("two patients", sample)):
        found = []
        for one, other in chosen:
            alignment, misfit_mm = align(labels[one][0], labels[other][0])
            correlation = surroundings_correlation(scans[one], scans[other], labels[one][0], alignment)
            found.append(Likeness(misfit_mm, correlation))
        misfits, correlations = zip(*((each.misfit_mm, each.correlation) for each in found), strict=True)
        refused = sum(each.is_another_patient for each in found)
        warned = sum(each.shapes_differ or each.surroundings_differ for each in found) - refused
        print(
            f"| {name} | {len(found)} | {min(misfits):.1f} to {max(misfits):.1f} | "
            f"{min(correlations):.2f} to {max(correlations):.2f} | {refused} | {warned} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--others", type=int, default=80, help="How many pairs of two patients to try.")
    options = parser.parse_args()
    labels, patients = {}, {}
    for folder in ("liver", "liver-more"):
        with (options.data / folder / "cases.csv").open() as table:
            patients |= {f"{row['case']}.nii.gz": row["patient"] for row in csv.DictReader(table)}
        for path in sorted((options.data / folder / "labelsTr").glob("*.nii.gz")):
            whole = Volume.of(sitk.ReadImage(path))
            organ = tight(whole.with_array(whole.array > 0))
            labels[path] = Outline.of(organ, whole.grid), organ, whole
    pairing(labels, options.seed)
    if options.others:
        identity(labels, patients, options.others)


if __name__ == "__main__":
    main()
