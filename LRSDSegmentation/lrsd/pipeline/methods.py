"""A method is a list of parts, one for each step of the pipeline. The settings choose them here, and nowhere else."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lrsd.geometry.volume import Triple, Volume
from lrsd.lesions.candidates import Candidate
from lrsd.pipeline import initialise, lesions, locate, outgrowths, refinement, search
from lrsd.pipeline.check import Checked, check_result
from lrsd.pipeline.run import Border, Estimate, Located, Run
from lrsd.predictors.predictor import Subject
from lrsd.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Parts:
    """In the order in which they run."""

    locate: Callable[[Run, Triple | None], Located] = locate.in_scan
    initialise: Callable[[Run, Located, np.ndarray | None], Estimate]
    search: Callable[[Run, Estimate, int, int], Estimate] | None
    """None for a method whose first shape is its last."""
    refine: Callable[[Run, Estimate], Border]
    find_lesions: Callable[[Run, Border, Estimate], lesions.Lesions] = lesions.in_organ
    check: Callable[[Run, Estimate, Border], Checked] = check_result
    take_in: Callable[[Run, Volume, Sequence[Candidate]], Volume] = outgrowths.as_found


def parts_of(settings: Settings) -> Parts:
    if settings.method == "srdm":
        return Parts(initialise=initialise.by_srdm, search=None, refine=refinement.to_shape)
    registers = settings.registration != "landmarks" and settings.atlas != "none"
    first = initialise.ByAtlas if registers else initialise.ByShapeModel
    if settings.evidence == "profiles":
        return Parts(initialise=first(Subject.denoised), search=search.by_profiles, refine=refinement.by_likelihood)
    return Parts(
        initialise=first(initialise.plain),
        search=search.by_cascade,
        refine=refinement.by_cascade,
        take_in=outgrowths.with_own_masses,
    )
