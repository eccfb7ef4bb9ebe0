"""The stored names of a fit, which result states hold."""

from lrsd.geometry.schema import VOLUMES
from lrsd.lesions.candidates import Candidate
from lrsd.pipeline.fit import Fit, Verdict
from lrsd.runtime.schema import ORGAN, SETTINGS, Schema, record

FIT: Schema = {
    **VOLUMES,
    **ORGAN,
    **SETTINGS,
    Verdict: record("Verdict", "level reasons incomplete"),
    Candidate: record("Candidate", "score confidence beyond_border"),
    Fit: record(
        "Fit",
        "organ landmarks modes healthy candidates verdict settings model_name model_hash seconds",
        doubt="uncertainty",
        evidence="logits",
        lesion_odds="lesion_logits",
    ),
}
