"""The names of DICOM folders and of patients reach no model, cache, table or message."""

import csv
import io
import shutil
from zipfile import ZipFile, is_zipfile

import pytest

from lrsd.datasets.finding import find_cases
from lrsd.io.naming import is_code
from lrsd.io.reading import write_volume
from lrsd.model.files import load_models
from lrsd.organs import LIVER
from support.commands import ORGAN, ROUGH_TRAINING, refusal, run, succeeds
from support.dicom import write_series
from support.scans import phantom, phantom_labels


def write_dataset(folder, train, test):
    for seed in range(train + test):
        split = "Tr" if seed < train else "Ts"
        write_series(phantom(seed=seed), folder / f"images{split}" / f"JohnSmith{seed}")
        (folder / f"labels{split}").mkdir(exist_ok=True)
        write_volume(phantom_labels(seed=seed), folder / f"labels{split}" / f"JohnSmith{seed}.nii.gz")
    return folder


def text_in(file):
    return ZipFile(file).read("contents.json") if is_zipfile(file) else file.read_bytes()


def rows(file):
    return list(csv.DictReader(io.StringIO(file.read_text("utf-8-sig"))))


def test_training_and_evaluation_write_names_into_the_key_alone(tmp_path):
    dataset, out, key = write_dataset(tmp_path / "data", 5, 1), tmp_path / "out", tmp_path / "key.csv"
    (dataset / "cases.csv").write_text("case,Patient-ID\n" + "".join(f"JohnSmith{n},Smith-{n}\n" for n in range(6)))
    shared = "--cache", out / "cache", "--key", key, "--workers", 1
    said = succeeds("train", dataset, "-o", out / "own.lrsd", *ROUGH_TRAINING, *shared)
    own = "--organ", ORGAN, "--model", out / "own.lrsd"
    said += succeeds("evaluate", dataset, *own, "--csv", out / "scores.csv", *shared)
    files = [file for file in out.rglob("*") if file.is_file()]
    assert "Smith" not in said and not [file for file in files if b"Smith" in bytes(file) + text_in(file)]
    assert b"case-" not in text_in(out / "own.lrsd")
    sources = {row["code"]: row["source"] for row in rows(key)}
    assert len(sources) == 6 and sources[rows(out / "scores.csv")[0]["case"]].endswith("JohnSmith5")
    assert "JohnSmith5" in succeeds("evaluate", dataset, *own, "--keep-names", "--workers", 1)


@pytest.mark.parametrize("content", [None, b"", b"damaged", "the image"])
def test_a_refusal_calls_a_dicom_case_by_its_code(tmp_path, content):
    label = write_dataset(tmp_path, 0, 2) / "labelsTs" / "JohnSmith0.nii.gz"
    label.unlink()
    if content is not None:
        label.write_bytes(content) if isinstance(content, bytes) else write_volume(phantom(), label)
    said = refusal("evaluate", tmp_path)
    assert "Smith" not in said and "\n  case-" in said and "--keep-names" in said
    assert "JohnSmith0: " in run("evaluate", tmp_path, "--keep-names").err


def test_a_name_that_the_user_gives_in_a_table_is_kept(tmp_path):
    shutil.copytree(write_dataset(tmp_path, 1, 0) / "imagesTr", tmp_path / "more")
    pairs = [f"{folder}/JohnSmith0,labelsTr/JohnSmith0.nii.gz" for folder in ("imagesTr", "more")]
    (tmp_path / "pairs.csv").write_text(f"image,label,case\n{pairs[0]},\n{pairs[1]},second")
    first, second = find_cases(tmp_path / "pairs.csv", LIVER)
    assert is_code(first.name) and second.name == "second"


def test_the_population_copy_of_a_version_1_model_holds_none_of_its_names(version_1):
    assert b'"case0"' in text_in(version_1 / "blob.lrsd")
    succeeds("population-copy", version_1 / "blob.lrsd", "-o", version_1 / "copy.lrsd")
    assert b"case0" not in text_in(version_1 / "copy.lrsd") and load_models(ORGAN, version_1 / "copy.lrsd")
