"""A simulated user outlines every labelled lesion of 10 mm and over: by a click, by a diameter, and with more clicks.

    python Testing/benchmarks/lesion_outlines.py DATA --results FOLDER [--folds CACHE] [--picture FILE]

It measures on the Ts scans of DATA/liver and DATA/lung. With --folds it measures on the liver's Tr scans, each with
networks that were trained without it: CACHE/lesion-fold-N.lrsd of lesion_folds.py, and CACHE/outlines-fold-N.lrsd.
Automatic results are read from FOLDER, or made and kept there. The run fails if a target is missed.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from scipy import ndimage

import lrsd
from lrsd.datasets.cohort import FOLDS, Cohort
from lrsd.errors import ResultError
from lrsd.geometry.calipers import longest_axial_diameter
from lrsd.geometry.regions import hull, on_lattice, reframe, union, values_in, volume_ml, without
from lrsd.geometry.resampling import smooth
from lrsd.organs import ORGANS, members
from lrsd.tools.lesion import sight
from lrsd.tools.lesion_at import add_lesion_at
from lrsd.tools.lesion_diameter import add_lesion_across
from lrsd.tools.lesion_refinement import refine_lesion
from lrsd.training.networks.prompting import longest_chord, point_in

LEAST_MM = 10.0
CLICKS = 3
CARE = 0.8
HAND_MM = 0.5
"""The spread of the error at each end of a diameter."""
TARGETS = {"Click": 0.72, "and 3 more": 0.84, "Diameter": 0.78, "and 3 clicks": 0.84}


def labelled_scans(data, fold):
    if fold is None:
        for organ, folder in (("liver", "liver"), ("lungs", "lung")):
            for labelled in Cohort.find(data / folder, [ORGANS[name] for name in members(organ)], "Ts", None).scans:
                yield organ, labelled
        return
    cohorts = [Cohort.find(data / folder, [ORGANS["liver"]], "Tr", None) for folder in ("liver", "liver-more")]
    scans = [labelled for cohort in cohorts for labelled in cohort.scans]
    left_out = sorted({labelled[0].patient for labelled in scans})[fold::FOLDS]
    yield from (("liver", labelled) for labelled in scans if labelled[0].patient in left_out)


def labelled_lesions(data, results, fold=None, model=None):
    """Each lesion's name, its scan's automatic result, and its true voxels."""
    for organ, labelled in labelled_scans(data, fold):
        name = labelled[0].name
        masks = [mask for each in labelled if (mask := each.masks()[1]) is not None and mask.array.any()]
        if not masks:
            continue
        if not (results / name).exists():
            lrsd.write_result(lrsd.segment(labelled[0].read(), organ=organ, model=model), results / name)
        case = lrsd.read_result(results / name)
        lesions = union(case.scan_grid, [on_lattice(mask, case.scan_grid) for mask in masks])
        numbers, _ = ndimage.label(lesions.array, np.ones((3, 3, 3)))
        for number, box in enumerate(ndimage.find_objects(numbers), 1):
            truth = lesions.cropped(box).with_array(numbers[box] == number)
            if longest_axial_diameter(truth) >= LEAST_MM:
                yield f"{name} {number}", case, truth


def held_out_lesions(data, results, cache):
    for fold in range(FOLDS):
        use_network(cache / f"outlines-fold-{fold}.lrsd")
        yield from labelled_lesions(data, results, fold, cache / f"lesion-fold-{fold}.lrsd")


def use_network(file):
    sight.NETWORK_FILE = file
    sight.network.cache_clear()


def dice(one, other):
    return 2 * values_in(one, other).sum() / (one.array.sum() + other.array.sum())


def padded(case, region, sigma_mm):
    return reframe(region, hull(case.scan_grid, [region.grid], 2 * sigma_mm))


def correction(case, number, truth, rng):
    """A click well inside the thickest error."""
    region, sigma = case.lesion(number).region, max(longest_axial_diameter(truth) / 16, 1.5)
    errors = [padded(case, each, sigma) for each in (without(truth, region), without(region, truth))]
    side = int(np.argmax([(smooth(error, sigma).array * error.array).max() for error in errors]))
    if not errors[side].array.any():
        return {}
    return {("inside", "outside")[side]: [point_in(errors[side], sigma, rng, 0.95)]}


def outlines(case, truth, rng, seconds):
    """The four outlines of `TARGETS`. A refusal gives an empty one."""

    def timed(case, tool, *arguments, **options):
        started = time.process_time()
        edit = tool(case, *arguments, **options)
        seconds.setdefault(tool.__name__, []).append(time.process_time() - started)
        return case.with_edit(edit), edit.inputs["lesion"]

    sigma = longest_axial_diameter(truth) / 8
    click = point_in(padded(case, truth, sigma), sigma, rng, CARE)
    ends = longest_chord(truth) + rng.normal(0, HAND_MM, (2, 3)) * (1, 1, 0)
    case.lesions(), sight.network()
    for tool, arguments in ((add_lesion_at, [click]), (add_lesion_across, ends)):
        try:
            edited, number = timed(case, tool, *arguments)
        except ResultError as refusal:
            print(refusal)
            yield from [union(case.scan_grid, [])] * 2
            continue
        yield edited.lesion(number).region
        for _ in range(CLICKS):
            try:
                edited, _ = timed(edited, refine_lesion, number, **correction(edited, number, truth, rng))
            except ResultError as refusal:
                print(refusal)
        yield edited.lesion(number).region


def draw(rows, path):
    """The worst lesions in their largest axial and coronal slices: the label red, click yellow, diameter cyan."""
    from matplotlib.figure import Figure

    figure = Figure((18, 9), layout="constrained")
    axes = figure.subplots(4, 8).reshape(-1, 2)
    for pair, (name, case, truth, regions, scores) in zip(
        axes, sorted(rows, key=lambda row: sum(row[4])), strict=False
    ):
        grid = hull(case.scan_grid, [truth.grid], 8 + longest_axial_diameter(truth) / 3)
        image, *masks = (reframe(each, grid).array for each in (case.ct, truth, regions[0], regions[2], case.mask()))
        low, high = (-600, 300) if case.fits[0].organ.holds_air else (-20, 200)
        for axis, panel in enumerate(pair):
            at = np.moveaxis(masks[0], axis, 0).sum(axis=(1, 2)).argmax()
            aspect = grid.spacing[1 + axis] / grid.spacing[0]
            panel.imshow(
                image.take(at, axis), "gray", vmin=low, vmax=high, aspect=aspect, origin=("upper", "lower")[axis]
            )
            for mask, colour in zip(masks, ("red", "yellow", "cyan", "blue"), strict=True):
                panel.contour(mask.take(at, axis), [0.5], colors=colour, linewidths=0.8)
            panel.set_title(" ".join(f"{score:.2f}" for score in scores) if axis else name, size=9)
    for panel in axes.flat:
        panel.axis("off")
    figure.savefig(path, dpi=85)


def run(lesions, picture=None):
    print(f"| Lesion | mm | ml | {' | '.join(TARGETS)} |\n" + "|---" * 7 + "|")
    rows, seconds = [], {}
    for name, case, truth in lesions:
        regions = list(outlines(case, truth, np.random.default_rng(len(rows)), seconds))
        rows.append((name, case, truth, regions, [dice(region, truth) for region in regions]))
        figures = " | ".join(f"{score:.2f}" for score in rows[-1][4])
        print(f"| {name} | {longest_axial_diameter(truth):.0f} | {volume_ml(truth):.1f} | {figures} |")
    scores, organs = np.array([row[4] for row in rows]), np.array([row[1].fits[0].organ.holds_air for row in rows])
    for title, chosen in (("Liver", scores[~organs]), ("Lung", scores[organs]), ("All", scores)):
        if len(chosen):
            print(
                f"| {title}, mean of {len(chosen)} | | | {' | '.join(f'{mean:.3f}' for mean in chosen.mean(axis=0))} |"
            )
    sizes = np.median([[volume_ml(region) / volume_ml(row[2]) for region in row[3]] for row in rows], axis=0)
    print(f"| Volume over the label's, median | | | {' | '.join(f'{size:.2f}' for size in sizes)} |")
    for tool, times in seconds.items():
        print(f"{tool}: median {np.median(times):.2f} s of CPU, slowest {max(times):.2f} s.")
    if picture:
        draw(rows, picture)
    return all(mean >= target for mean, target in zip(scores.mean(axis=0), TARGETS.values(), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--folds", type=Path, metavar="CACHE")
    parser.add_argument("--picture", type=Path)
    options = parser.parse_args()
    places = options.data, options.results
    lesions = held_out_lesions(*places, options.folds) if options.folds else labelled_lesions(*places)
    sys.exit(not run(lesions, options.picture))


if __name__ == "__main__":
    main()
