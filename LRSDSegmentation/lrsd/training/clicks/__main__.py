"""Train the U-Net and the perceptron behind border points and parts, `lrsd/tools/border/clicks.lrsd`, on Tr scans.

    python -m lrsd.training.clicks DATA CACHE [-o FILE]

DATA holds the data sets of the bundled models. CACHE keeps the U-Net's checkpoint. This needs torch.
"""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from lrsd.tools.border.predictors import MODEL_FILE, MODEL_FORMAT, ClickModel
from lrsd.tools.border.view import HALF
from lrsd.training.clicks.labelled_results import held_out_results
from lrsd.training.clicks.perceptron import rows_of, train_click_perceptron
from lrsd.training.clicks.samples import Source, click_samples
from lrsd.training.clicks.sources import lesion_sources, organ_source
from lrsd.training.clicks.unet import train_click_unet

UNET_STEPS = 4300
PERCEPTRON_CLICKS = 1800


def sources_in(data: Path) -> Iterator[Source]:
    for organ in ("liver", "lungs"):
        for result in held_out_results(data, organ, for_tuning=False):
            print(result.name, flush=True)
            yield organ_source(result)
            if (lesions := result.labelled.masks()[1]) is not None:
                yield from lesion_sources(result.case.ct, lesions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "cache"):
        parser.add_argument(name, type=Path)
    parser.add_argument("-o", "--output", type=Path, default=MODEL_FILE)
    options = parser.parse_args()
    rng, sources = np.random.default_rng(0), list(sources_in(options.data))
    # A border point on a lesion is a drag, so the perceptron never sees one.
    samples = click_samples([each for each in sources if each.kind != "lesion"], 2 * HALF + 1, 0.0, rng)
    rows = [each for sample in islice(samples, PERCEPTRON_CLICKS) for each in rows_of(sample, rng)]
    perceptron = train_click_perceptron(rows, rng)
    unet = train_click_unet(sources, UNET_STEPS, options.cache / "click-unet.pt", rng)
    MODEL_FORMAT.save(ClickModel(unet, perceptron), options.output)


if __name__ == "__main__":
    main()
