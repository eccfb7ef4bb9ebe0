"""The time and peak memory of training on many cases, which are synthetic livers.

python Testing/benchmarks/large_training.py [--cases 200]
"""

from functools import partial

from measuring import LRSD, parser, publish, timed

from lrsd.api import models_for
from lrsd.datasets.synthetic import synthetic_patient
from lrsd.io.reading import write_volume
from lrsd.runtime.executors import open_executor


def write_case(dataset, seed):
    patient = synthetic_patient(models_for("liver"), seed=seed, spacing=(1.5, 1.5, 4.0))
    labels = patient.labels.with_array(patient.labels.array + patient.tumour.array)
    for kind, volume in (("imagesTr", patient.scan), ("labelsTr", labels)):
        (dataset / kind).mkdir(parents=True, exist_ok=True)
        write_volume(volume, dataset / kind / f"case{seed:03}.nii")


def main():
    arguments = parser(__doc__, "training")
    arguments.add_argument("--cases", type=int, default=200)
    options = arguments.parse_args()
    dataset = options.work / f"{options.cases}-cases"
    with open_executor() as executor:
        list(executor.map(partial(write_case, dataset), range(options.cases)))
    run = timed(*LRSD, "train", dataset, "-o", options.work / "model.lrsd", "--replace", "--no-measure")
    publish(
        options.work, f"{options.cases} cases: {run.seconds / 60:.1f} minutes, at most {run.peak_gb:.1f} GB in all."
    )


if __name__ == "__main__":
    main()
