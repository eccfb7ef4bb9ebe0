"""Rebuild the models that come with the package, with their cards.

python -m lrsd.training.bundled ../shared/data --cache ~/lrsd-cache

The full models, which hold patients' images and must not be shared, stay in the cache as ORGAN-full.lrsd.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lrsd.datasets.case import LabelledCase
from lrsd.datasets.cohort import Cohort
from lrsd.datasets.options import DatasetOptions
from lrsd.evaluation.running import evaluate
from lrsd.model.card import with_accuracy, with_credit
from lrsd.model.files import BUNDLED, load_models, save_models
from lrsd.model.model import Model
from lrsd.model.population import population_copy
from lrsd.organs import ORGANS, Organ, members
from lrsd.runtime.executors import given_or_local
from lrsd.runtime.progress import silent
from lrsd.training.networks.training import with_lesion_network
from lrsd.training.train import train_model

_MEASURED = "On the data set's Ts patients, whom training did not see. Measured with the population-only copy."
LIVER = """\
Medical Segmentation Decathlon, Task03 Liver. The labels are that data set's own. Licence: CC BY-SA 4.0, which this
model carries too. Bilic et al., Medical Image Analysis 84:102680 (2023); Antonelli et al., Nature Communications
13:4128 (2022). Nineteen shapes are from the segments drawn on those livers by Zhang et al. (MICCAI 2023; MIT licence).

- The training scans are second-hand copies of every second slice, at 1.2 or 1.5 mm in plane. Most measure only -40 to
  160 HU.
- All are contrast-enhanced. Fatty and unenhanced livers, ascites and most large tumours were simulated.
- The labels disagree on how much of the vena cava and the portal vein is liver, and so does the model.
- The search for masses beyond the border was shaped by its failures on liver_039, so that scan is no fair test."""
LUNG = """\
TCIA Lung CT Segmentation Challenge (LCTSC). The labels are that data set's own, split into left and right by a script.
Licence: CC BY 3.0, which this model carries too. Yang et al. (2017), doi:10.7937/K9/TCIA.2017.3R3FVZ08. The lesion
network also saw two nodules of TCIA LIDC-IDRI (CC BY 3.0; Armato et al., Medical Physics 38:915, 2011).

- The training scans are second-hand copies with 5 mm voxels. Only nine, at 1.3 x 1.3 x 3 mm, teach nodules.
- Their labels mostly leave tumours out, so training skips the concavities they leave. The masses and consolidations
  that the model learned from are synthetic, and so are all nodules but those two. So are its effusions.
- Accuracy was measured on TCIA NSCLC-Radiomics (CC BY-NC 3.0; Aerts et al. 2014, doi:10.7937/K9/TCIA.2015.PF0M9REI),
  which was not trained on. Settings were chosen on two of its five scans, lung1_003 and lung1_008. The search
  for masses beyond the border was shaped by its failures on lung1_006, so that scan is no fair test."""


@dataclass(frozen=True)
class Bundle:
    """Models that share their data and a lesion network."""

    folders: tuple[str, ...]
    """The lesion network learns from all of them. The first also has the scans to measure on."""
    outline_folders: tuple[str, ...]
    segments_folder: str | None
    """Label maps of the organ's segments, which add to its shapes."""
    credit: str
    effort: float

    def cases(self, data: Path, organ: Organ, folders: Sequence[str]) -> list[LabelledCase]:
        """A mask that another folder holds with its scan counts once."""
        cases: dict[str, LabelledCase] = {}
        for folder in folders:
            for case in Cohort.find(data / folder, [organ], "Tr", DatasetOptions()).cases:
                if case.has_image or case.name not in cases:
                    cases[case.name] = case
        return list(cases.values())

    def outline_cases(self, data: Path, organ: Organ) -> list[LabelledCase]:
        cases = self.cases(data, organ, self.outline_folders)
        if self.segments_folder is None:
            return cases
        known = {name for case in cases for name in (case.name, f"{organ.name}_{case.patient}")}
        whole = replace(organ, labels=tuple(range(1, 9)), lesion_labels=())
        files = sorted((data / self.segments_folder / "labelsTr").glob("*.nii.gz"))
        named = ((file.name.removesuffix(".nii.gz"), file) for file in files)
        return cases + [LabelledCase(name, name, whole, None, file) for name, file in named if name not in known]

    def network_cases(self, data: Path, organs: Sequence[Organ]) -> list[LabelledCase]:
        return [case for organ in organs for case in self.cases(data, organ, self.folders) if case.has_image]


BUNDLES = {
    "liver": Bundle(("liver", "liver-more"), ("liver", "liver-more"), "couinaud", LIVER, 1.0),
    "lungs": Bundle(("lung", "lung-more"), ("lung",), None, LUNG, 3.0),
}
"""The lungs' masses are all synthetic, so more of them help the outline. `lung-more` adds no reference outline."""


def full_model(data: Path, name: str, organ: Organ, cache: Path) -> Model:
    """Without its lesion network. A copy stays in the cache."""
    bundle = BUNDLES[name]
    with given_or_local(None) as executor:
        cases = bundle.outline_cases(data, organ)
        model = train_model(cases, organ, cache=cache, executor=executor, effort=bundle.effort)
    save_models([model], cache / f"{organ.name}-full.lrsd")
    return model


def rebuild(data: Path, name: str, cache: Path, *, keep_outlines: bool) -> None:
    bundle = BUNDLES[name]
    trained = (population_copy(full_model(data, name, ORGANS[organ], cache)) for organ in members(name))
    models = list(load_models(name) if keep_outlines else trained)
    cases = bundle.network_cases(data, [model.organ for model in models])
    for model in with_lesion_network(models, cases, cache=cache, effort=1.0, progress=silent):
        organ, path = model.organ.name, BUNDLED / f"{model.organ.name}.lrsd"
        save_models([replace(with_credit(model, bundle.credit), name=f"bundled {organ}")], path)
        measured = evaluate(data / bundle.folders[0], organ=organ).markdown()
        (saved,) = load_models(organ)
        save_models([with_accuracy(saved, f"{_MEASURED}\n\n{measured}")], path)
        print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--organ", nargs="+", choices=BUNDLES, default=list(BUNDLES))
    parser.add_argument("--keep-outlines", action="store_true", help="train the lesion networks alone")
    options = parser.parse_args()
    for name in options.organ:
        rebuild(options.data, name, options.cache, keep_outlines=options.keep_outlines)


if __name__ == "__main__":
    main()
