"""The accuracy of the liver segments, and the CPU time of each step.

python Testing/benchmarks/couinaud.py cross-validate ../shared/data
python Testing/benchmarks/couinaud.py test ../shared/data RESULTS

The first takes three folds of couinaud/labelsTr, and the second couinaud/labelsTs, on our outlines and on its own.
RESULTS has a result folder for each test scan, under the scan's name. Those that it lacks are made first.
"""

import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

import lrsd
from lrsd.case.couinaud.anatomy import NUMERALS, RESECTIONS, SEGMENTS, segment_labels
from lrsd.case.couinaud.estimation import bundled_model, estimate
from lrsd.case.couinaud.shape import LiverShape
from lrsd.export.couinaud_tables import couinaud_report
from lrsd.geometry.regions import hull, reframe
from lrsd.runtime.tables import Table
from lrsd.tools.couinaud import estimate_planes
from lrsd.tools.resection import resect
from lrsd.training.couinaud import label_maps, rows_of, train_segment_model

FOLDS = 3


def scores(found, truth):
    """Each segment's Dice, their mean, and the error of the left liver's share in points."""
    pairs = np.bincount((9 * found + truth).ravel(), minlength=81).reshape(9, 9)
    ours, theirs = pairs.sum(axis=1), pairs.sum(axis=0)
    dice = (2 * pairs.diagonal() / (ours + theirs))[1:]
    left = list(RESECTIONS["left-hepatectomy"])
    return [*dice, dice.mean(), 100 * abs(ours[left].sum() / ours[1:].sum() - theirs[left].sum() / theirs[1:].sum())]


def on_own_outline(truth, model):
    liver = truth.with_array(truth.array > 0)
    return scores(segment_labels(estimate(LiverShape(liver), model), truth.grid) * liver.array, truth.array)


def show(title, rows, *, each=False):
    figures = np.array(list(rows.values()))
    lines = (rows if each else {}) | {"mean": figures.mean(axis=0)}
    cells = [[name, *(f"{dice:.3f}" for dice in row[:-1]), f"{row[-1]:.1f}"] for name, row in lines.items()]
    print(title, Table(["", *map(NUMERALS.get, SEGMENTS), "Dice", "Left share"], cells).markdown(), sep="\n")
    print(f"Worst: Dice {figures[:, -2].min():.3f}, left share {figures[:, -1].max():.1f} points\n")


def cross_validate(data):
    truths, rng, rows = label_maps(data / "couinaud" / "labelsTr"), np.random.default_rng(0), {}
    samples = {name: rows_of(truth, rng) for name, truth in truths.items()}
    for fold in range(FOLDS):
        held_out = list(truths)[fold::FOLDS]
        model = train_segment_model([samples[name] for name in truths if name not in held_out])
        rows |= {name: on_own_outline(truths[name], model) for name in held_out}
    show(f"Cross-validation on {len(rows)} livers", rows)


def test(data, results):
    ours, own, seconds = {}, {}, defaultdict(list)
    for name, truth in label_maps(data / "couinaud" / "labelsTs").items():
        if not (results / name).exists():
            lrsd.write_result(lrsd.segment(data / "liver" / "imagesTs" / f"{name}.nii.gz"), results / name)
        case = lrsd.read_result(results / name)
        case.lesions()
        for step, tool in {"estimate": estimate_planes, "resect": lambda case: resect(case, (5, 6, 7, 8))}.items():
            started = time.process_time()
            case = case.with_edit(tool(case))
            couinaud_report(case), case.structures()
            seconds[step].append(time.process_time() - started)
        found = case.liver_segments.labels
        grid = hull(case.scan_grid, [found.grid, truth.grid])
        ours[name] = scores(reframe(found, grid).array, reframe(truth, grid).array)
        own[name] = on_own_outline(truth, bundled_model())
    show("On our outlines", ours, each=True)
    show("On the labels' outlines", own)
    for step, taken in seconds.items():
        print(f"{step}, with all figures: median {np.median(taken):.2f} CPU s, most {max(taken):.2f}")


if __name__ == "__main__":
    {"cross-validate": cross_validate, "test": test}[sys.argv[1]](*map(Path, sys.argv[2:]))
