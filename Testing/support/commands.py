"""Running `lrsd` in this process, and the small data set and model that its tests work with."""

import io
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest

from lrsd import cli
from lrsd.io.reading import write_volume
from support.scans import phantom, phantom_labels

ORGAN = "blob"
ROUGH_TRAINING = ("--organ", ORGAN, "--label", 1, "--lesion-label", 2, "--effort", 0.05)


@dataclass
class Ran:
    code: int
    out: str
    err: str


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        cli.run([str(argument) for argument in arguments])
    return Ran(ended.value.code, out.getvalue(), err.getvalue())


def succeeds(*arguments):
    ran = run(*arguments)
    assert ran.code == 0, ran.err
    return ran.out


def refusal(*arguments):
    """The message of a command that must be refused."""
    ran = run(*arguments)
    assert (ran.code, ran.out) == (1, ""), ran
    return ran.err


def write_dataset(folder, train=5, test=2):
    """Phantoms in the Decathlon's layout. Label 1 is the organ and 2 its lesion."""
    for seed in range(train + test):
        split = "Tr" if seed < train else "Ts"
        for kind, volume in (("images", phantom(seed=seed)), ("labels", phantom_labels(seed=seed))):
            (folder / f"{kind}{split}").mkdir(parents=True, exist_ok=True)
            write_volume(volume, folder / f"{kind}{split}" / f"case{seed}.nii.gz")
    return folder
