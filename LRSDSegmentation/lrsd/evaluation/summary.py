"""An evaluation's tables: each case, the summary, and the paired t-test against another evaluation."""

from collections import Counter
from dataclasses import asdict, dataclass, fields

import numpy as np

from lrsd.errors import InputError
from lrsd.evaluation.lesion_scoring import LARGE_ML, MEASURABLE_MM, LesionScores
from lrsd.evaluation.scoring import Outcome
from lrsd.runtime.tables import Cell, Table

MEASURES = {
    "jaccard": "Jaccard %",
    "dice": "Dice %",
    "voe": "VOE %",
    "rvd": "RVD %",
    "asd": "ASD mm",
    "rmsd": "RMSD mm",
    "msd": "MSD mm",
    "score": "Score",
}
_LESION_MEASURES = {
    "tumour_ml": "Tumour ml",
    "tumour_inside": "Tumour inside %",
    "lesion_dice": "Lesion Dice %",
    "lesions": f"Lesions from {MEASURABLE_MM:.0f} mm",
    "lesions_found": "Of them found",
    "false_candidates": "False candidates",
    "tumour_covered": "Tumour inside with candidates %",
    "diameter_error": "Median diameter error mm",
    "map_zero": "Map zero in healthy %",
    "map_tumour": "Map non-zero in tumour %",
}
_AVERAGED = ("tumour_inside", "tumour_covered", "lesion_dice", "false_candidates", "map_zero", "map_tumour")
_SUMMARISED = MEASURES | {name: _LESION_MEASURES[name] for name in _AVERAGED}
_LARGE_TUMOUR_ML = 20.0


@dataclass(frozen=True)
class Evaluation:
    outcomes: tuple[Outcome, ...]

    def values(self, measure: str) -> np.ndarray:
        """A column of `records`, such as "jaccard", with NaN where it does not apply."""
        return np.array([_record(outcome)[measure] for outcome in self.outcomes], float)

    def records(self) -> Table:
        """Everything about each case, under headings for programs."""
        records = [_record(outcome) for outcome in self.outcomes]
        return Table(list(records[0]), [list(record.values()) for record in records])

    def organ_table(self) -> Table:
        return self._cases({**MEASURES, "verdict": "Verdict"})

    def lesion_table(self) -> Table | None:
        return self._cases(_LESION_MEASURES) if any(outcome.lesions for outcome in self.outcomes) else None

    def summary(self) -> Table:
        """Refused cases are in every figure, and make the mean distances infinite."""
        columns = {title: self.values(name) for name, title in _SUMMARISED.items()}
        large = self.values("tumour_ml") > _LARGE_TUMOUR_ML
        columns[f"Lesion Dice %, over {_LARGE_TUMOUR_ML:.0f} ml of tumour"] = self.values("lesion_dice")[large]
        known = {title: values[~np.isnan(values)] for title, values in columns.items()}
        return Table(
            ["Measure", "Cases", "Mean", "SD", "Median", "Min", "Max"],
            [
                [title, len(values), values.mean(), _deviation(values), np.median(values), values.min(), values.max()]
                for title, values in known.items()
                if len(values)
            ],
        )

    def counts(self) -> list[str]:
        """The figures that are totals, as sentences."""
        verdicts = Counter(outcome.verdict for outcome in self.outcomes)
        lines = [f"Verdicts: {verdicts['good']} good, {verdicts['doubtful']} doubtful, {verdicts['refused']} refused."]
        if verdicts["refused"]:
            lines.append("A refused case counts as an empty mask: no overlap, no points, and infinitely far.")
        if total := np.nansum(self.values("lesions")):
            found, marked, chained = (
                np.nansum(self.values(name)) for name in ("lesions_found", "lesions_marked", "chained")
            )
            lines.append(f"Lesions of {MEASURABLE_MM:.0f} mm and over found: {found:.0f} of {total:.0f}.")
            lines.append(f"Marked by the lesion map: {marked:.0f}. Candidates that chain two of them: {chained:.0f}.")
            if errors := [error for each in self.outcomes if each.lesions for error in each.lesions.diameter_errors]:
                lines.append(f"Median diameter error: {np.median(np.abs(errors)):.1f} mm.")
            silent = sum(each.lesions.left_out for each in self.outcomes if each.lesions and each.verdict == "good")
            lines.append(f"Tumours of {LARGE_ML:.0f} ml and over left out under a good verdict: {silent}.")
        return lines

    def markdown(self) -> str:
        """The summary. It names no case, so it may go into a model's card."""
        return "\n\n".join([self.summary().markdown(), " ".join(self.counts())])

    def against(self, other: "Evaluation") -> Table:
        """Two-sided paired t-tests on the same cases. There is no p where a difference is infinite or never varies."""
        from scipy.stats import ttest_rel

        if [(each.case, each.organ) for each in self.outcomes] != [(each.case, each.organ) for each in other.outcomes]:
            raise InputError("A paired test needs two evaluations of the same cases.")
        rows: list[list[Cell]] = []
        for name, title in _SUMMARISED.items():
            pairs = np.stack([self.values(name), other.values(name)])
            ours, theirs = pairs[:, ~np.isnan(pairs).any(axis=0)]
            if not len(ours):
                continue
            testable = np.isfinite([ours, theirs]).all() and np.ptp(ours - theirs) > 1e-9
            test = ttest_rel(ours, theirs) if testable else None
            means = float(ours.mean()), float(theirs.mean())
            figures = [test.statistic, f"{test.pvalue:.3g}"] if test else [None, None]
            rows.append([title, len(ours), *means, means[0] - means[1], *figures])
        return Table(["Measure", "Pairs", "First", "Second", "Difference", "t", "p"], rows)

    def _cases(self, columns: dict[str, str]) -> Table:
        several = len({outcome.organ for outcome in self.outcomes}) > 1
        columns = {"case": "Case"} | ({"organ": "Organ"} if several else {}) | columns
        return Table(list(columns.values()), [[_record(each)[name] for name in columns] for each in self.outcomes])


def _record(outcome: Outcome) -> dict[str, Cell]:
    lesions = asdict(outcome.lesions) if outcome.lesions else dict.fromkeys(each.name for each in fields(LesionScores))
    errors = lesions.pop("diameter_errors")
    lesions["diameter_error"] = float(np.median(np.abs(errors))) if errors else None
    return {
        "case": outcome.case,
        "organ": outcome.organ,
        **asdict(outcome.scores),
        **lesions,
        "seconds": outcome.seconds,
        "verdict": outcome.verdict,
        "reasons": " ".join(outcome.reasons),
    }


def _deviation(values: np.ndarray) -> float | None:
    return float(values.std(ddof=1)) if len(values) > 1 and np.isfinite(values).all() else None
