"""A simulated user clicks the true border at the worst error, five times a case. Does uncertainty predict it?

    python Testing/benchmarks/clicks.py DATASET [--organ liver] [--model FILE | --results DIR | --tuning]

It measures on the Ts scans, or with --tuning on the Tr patients that the click's training left out. The run fails if
the mean MSD falls by less than half, or any case's Jaccard falls.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

sys.path.insert(0, str(Path(__file__).parents[1]))

from lrsd.errors import ResultError
from lrsd.evaluation.simulated_user import Errors
from lrsd.geometry.metrics import compare
from lrsd.training.clicks.labelled_results import held_out_results, results_on

CLICKS = 5
WRONG_MM = 5.0
SPOT_MM = 15.0


def organ_of(case, value):
    return case.mask().with_array(case.mask().array == value)


def clicked(case, value, truth):
    """The case after the clicks, the MSD before and after each, and the CPU seconds that each took."""
    errors = Errors.between(organ_of(case, value), truth)
    msd, seconds = [errors.mm.max()], []
    case.measurements()
    for _ in range(CLICKS):
        started = time.process_time()
        try:
            case = case.with_points([*case.points, errors.next_click(case.points)])
        except ResultError as refusal:
            print(refusal)
        case.measurements(), case.doubtful_spots()
        seconds.append(time.process_time() - started)
        errors = Errors.between(organ_of(case, value), truth)
        msd.append(errors.mm.max())
    return case, msd, seconds


def uncertainty_figures(case, value, truth):
    """Uncertainty's AUC for errors over 5 mm, its rank correlation with the error, and how often spots are near one."""
    surface, errors = case.surface(), Errors.between(organ_of(case, value), truth)
    vertices, uncertainty = surface.vertices[surface.values == value], surface.uncertainty[surface.values == value]
    # Each error, of either direction, is charged to the nearest place on the result's surface.
    mm = errors.mm[KDTree(errors.places).query(vertices)[1]]
    np.maximum.at(mm, KDTree(vertices).query(errors.places)[1], errors.mm)
    wrong = mm > WRONG_MM
    if not wrong.any():
        return [np.nan] * 4
    spots = [spot.point for spot in case.doubtful_spots() if spot.value == value][:3]
    near = KDTree(vertices[wrong])
    hits, by_chance = (
        np.mean(near.query(points)[0] < SPOT_MM) if len(points) else np.nan for points in (spots, vertices[::50])
    )
    return roc_auc_score(wrong, uncertainty), spearmanr(uncertainty, mm).statistic, hits, by_chance


def run(results):
    print("| Case | Jaccard | after | MSD, mm, after 0 to 5 clicks | AUC | Slowest click, CPU s |\n" + "|---" * 6 + "|")
    rows = []
    for name, case, value, truth, *_ in results:
        after, msd, seconds = clicked(case, value, truth)
        jaccards = [compare(organ_of(each, value), truth).jaccard for each in (case, after)]
        uncertainty = uncertainty_figures(case, value, truth)
        rows.append((jaccards, msd, uncertainty, seconds))
        steps = " ".join(f"{mm:.1f}" for mm in msd)
        print(
            f"| {name} | {jaccards[0]:.2f} | {jaccards[1]:.2f} | {steps} | {uncertainty[0]:.2f} | {max(seconds):.2f} |"
        )
    jaccards, msd, uncertainty, seconds = map(np.array, zip(*rows, strict=True))
    cut, lowered = 1 - msd[:, -1].mean() / msd[:, 0].mean(), np.sum(jaccards[:, 1] < jaccards[:, 0])
    print(f"\nMean MSD {msd[:, 0].mean():.1f} to {msd[:, -1].mean():.1f} mm, a cut of {cut:.0%}.")
    print("Mean Jaccard {:.2f} to {:.2f},".format(*jaccards.mean(axis=0)), f"lower in {lowered} of {len(rows)} cases.")
    print(f"A click with its figures and surface: median {np.median(seconds):.2f} s, slowest {seconds.max():.2f} s.")
    print(
        "Uncertainty: AUC {:.2f} for errors over 5 mm, Spearman {:.2f}. Of the first three spots {:.0%} lie within "
        "15 mm of such an error, against {:.0%} of the surface.".format(*np.nanmean(uncertainty, axis=0))
    )
    return cut >= 0.5 and not lowered


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--organ", default="liver")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--results", type=Path, help="result folders, named after their scans")
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    if options.tuning:
        results = held_out_results(options.dataset.parent, options.organ, for_tuning=True)
    else:
        results = results_on("Ts", options.dataset, options.organ, options.model, options.results)
    sys.exit(not run(results))


if __name__ == "__main__":
    main()
