"""Rebuild the models that come with the package, with their cards.

python -m lrsd.training.bundled ../shared/data --cache ~/lrsd-cache

The full models, which hold patients' images and must not be shared, stay in the cache as ORGAN-full.lrsd.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from lrsd.model.card import with_credit
from lrsd.model.files import BUNDLED, load_models, save_models
from lrsd.training.workflow import train

LIVER = """\
Medical Segmentation Decathlon, Task03 Liver. The labels are that data set's own. Licence: CC BY-SA 4.0, which this
model carries too. Bilic et al., Medical Image Analysis 84:102680 (2023); Antonelli et al., Nature Communications
13:4128 (2022).

- The training scans are second-hand copies of every second slice, at 1.5 mm in plane. They measure only -40 to 160 HU.
- All are contrast-enhanced. Fatty and unenhanced livers, ascites and most large tumours were simulated.
- The labels disagree on how much of the vena cava and the portal vein is liver, and so does the model."""
LUNG = """\
TCIA Lung CT Segmentation Challenge (LCTSC). The labels are that data set's own, split into left and right by a script.
Licence: CC BY 3.0, which this model carries too. Yang et al. (2017), doi:10.7937/K9/TCIA.2017.3R3FVZ08.

- The training scans are second-hand copies with 5 mm voxels. Small nodules are below what the model sees.
- Their labels mostly leave tumours out, so training skips the concavities they leave. The masses and consolidations
  that the model learned from are synthetic.
- Accuracy was measured on TCIA NSCLC-Radiomics (CC BY-NC 3.0; Aerts et al. 2014, doi:10.7937/K9/TCIA.2015.PF0M9REI),
  which was not trained on. Settings were chosen on two of its five scans, lung1_003 and lung1_008."""
SOURCES = {"liver": ("liver", LIVER, 1.0), "right-lung": ("lung", LUNG, 3.0), "left-lung": ("lung", LUNG, 3.0)}
"""The data set, its credit and the effort. The lungs' masses are all synthetic, so more of them help."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--organ", nargs="+", choices=SOURCES, default=list(SOURCES))
    options = parser.parse_args()
    for organ in options.organ:
        folder, credit, effort = SOURCES[organ]
        full, bundled = options.cache / f"{organ}-full.lrsd", BUNDLED / f"{organ}.lrsd"
        shared = {"organ": organ, "cache": options.cache, "effort": effort, "replace": True}
        train(options.data / folder, full, measure=False, **shared)
        train(options.data / folder, bundled, population_only=True, **shared)
        (model,) = load_models(organ, bundled)
        save_models([replace(with_credit(model, credit), name=f"bundled {organ}")], bundled)
        print(f"{bundled.name}: {bundled.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
