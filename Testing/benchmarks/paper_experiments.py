"""The experiments behind `paper_tables.py`. Those on a scan score each variant's own surface, with no refinement."""

from dataclasses import replace

import numpy as np
import paper_variants as variants
from scipy import ndimage
from scipy.spatial import ConvexHull

from lrsd.atlas.fitting import first_mask
from lrsd.geometry.calipers import longest_axial_diameter
from lrsd.geometry.mesh import rasterise
from lrsd.geometry.metrics import compare
from lrsd.geometry.regions import tight
from lrsd.settings import PAPER
from lrsd.shape.correspondence import place_landmarks
from lrsd.shape.priors import refine
from lrsd.solvers.statistics import principal_components
from lrsd.training.preparation import Source

PROFILES = replace(PAPER, registration="template", iterations=5)
"""The 2017 paper's method with one registration for all atlases, and half the iterations."""
MODE_COUNTS = (1, 2, 5, 10, 20, 30)


def scored(landmarks, truth):
    return compare(rasterise(landmarks, truth.grid.cropped(truth.grid.box(landmarks))), truth)


def searches(model, case, change, priors_by_atlas):
    """For each kind of atlas, the first shape, and the result of each shape prior that starts from it."""
    scan, truth, _ = variants.scan_and_truth(case, change)
    located, scores = variants.located(scan, model), {}
    for atlas, priors in priors_by_atlas.items():
        search = variants.initialised(located, replace(PROFILES, atlas=atlas))
        scores[f"{atlas}/first"] = compare(first_mask(search.first.estimate.atlas).scaled(1 / search.run.scale), truth)
        for prior in priors:
            *_, last = variants.with_settings(search, replace(search.settings, shape_prior=prior)).states(search.first)
            scores[f"{atlas}/{prior}"] = scored(last.landmarks, truth)
    return scores


def hulls(model, case, cache):
    """Section 5.2: the true shape, pressed out to its convex hull, and refined."""
    truth = case.masks()[0]
    landmarks = place_landmarks(model.shapes.mean, Source.of(case, model.organ, cache).outline())
    planes = ConvexHull(landmarks).equations
    heights = landmarks @ planes[:, :3].T + planes[:, 3]
    hull = landmarks - heights.max(axis=1, keepdims=True) * planes[heights.argmax(axis=1), :3]
    shapes = {"hull": hull}
    for prior in ("lrsd-without-noise", "lrsd"):
        shapes[f"hull/{prior}"] = refine(model.shapes, hull, 0, replace(PROFILES, shape_prior=prior)).landmarks
    return {name: scored(shape, truth) for name, shape in shapes.items()}


def largest_lesion_mm(case):
    tumour = case.masks()[1]
    if tumour is None or not tumour.array.any():
        return 0.0
    tumour = tight(tumour)
    parts = ndimage.label(tumour.array)[0]
    return max(
        longest_axial_diameter(tumour.with_array(parts == number).cropped(box))
        for number, box in enumerate(ndimage.find_objects(parts), 1)
    )


def left_out(rows, patients):
    """Each row, with the rows of all other patients."""
    return ((row, rows[np.not_equal(patients, patient)]) for row, patient in zip(rows, patients, strict=True))


def shape_model_quality(shapes):
    """Compactness in per cent, and generalisation and specificity as mean landmark distances, by number of modes."""

    def distance(differences):
        return np.linalg.norm(differences.reshape(*differences.shape[:-1], -1, 3), axis=-1).mean(axis=-1)

    rows = shapes.repository.reshape(len(shapes.repository), -1)
    directions, variances = principal_components(rows)
    counts = [count for count in MODE_COUNTS if count < len(variances)]
    misses = []
    for row, others in left_out(rows, shapes.patients):
        basis, deviation = principal_components(others)[0], row - others.mean(axis=0)
        misses.append([distance(deviation - basis[:count] @ deviation @ basis[:count]) for count in counts])
    scores = np.random.default_rng(0).standard_normal((100, len(variances))) * np.sqrt(variances)
    return [
        [
            count,
            100 * variances[:count].sum() / variances.sum(),
            generalisation,
            np.mean([distance(rows - rows.mean(axis=0) - one).min() for one in scores[:, :count] @ directions[:count]]),
        ]
        for count, generalisation in zip(counts, np.mean(misses, axis=0), strict=True)
    ]
