"""Names and resuming. The jobs copy one finished result, so that only the batch's own logic takes time."""

import csv
import gzip
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from zipfile import ZipFile

import pytest
import SimpleITK as sitk

import lrsd
from lrsd import api
from lrsd.batch import running
from lrsd.batch.matching import stamp
from lrsd.errors import InputError, ResultError
from lrsd.export.batch_folder.ledger import read_ledger
from lrsd.io.naming import is_code
from lrsd.io.reading import read_scan, write_volume
from lrsd.io.scan import fingerprint
from support.commands import run
from support.dicom import write_series
from support.result_checks import contents
from support.scans import phantom


class Batch:
    def __init__(self, root):
        self.scans, self.output, self.segmented = root / "scans", root / "output", []
        self.scans.mkdir()

    def add(self, name, seed):
        (self.scans / name).parent.mkdir(parents=True, exist_ok=True)
        (write_volume if "." in name else write_series)(phantom(seed=seed), self.scans / name)

    def move(self, name, other):
        (self.scans / name).rename(self.scans / other)

    def run(self, **options):
        """The label and result folder of each row."""
        self.segmented.clear()
        with ThreadPoolExecutor(1) as here:
            entries = lrsd.segment_folder(self.scans, self.output, executor=here, **options)
        return sorted((entry.label, entry.folder.name if entry.folder else entry.verdict) for entry in entries)

    def everything(self):
        files = [file for file in self.output.rglob("*") if file.is_file()]
        with ZipFile(self.output / "batch.zip") as ledger:
            return b"".join([ledger.read("contents.json"), *(bytes(file) + file.read_bytes() for file in files)])


@pytest.fixture
def batch(version_1, tmp_path, monkeypatch):
    monkeypatch.setenv("LRSD_HOME", str(tmp_path / ".lrsd"))
    batch, finished = Batch(tmp_path), version_1 / "batch" / "patient"
    report = json.loads((finished / "report.json").read_bytes())

    def copy_result(scan, target, label, *_):
        own = {"label": label, "scan": {"fingerprint": fingerprint(read_scan(scan).volume)}}
        shutil.copytree(finished, target)
        (target / "report.json").write_text(json.dumps(report | own))
        batch.segmented.append(label)

    monkeypatch.setattr(running, "_segment", copy_result)
    return batch


def test_scans_whose_names_differ_only_in_suffix_or_capitals_keep_their_folders_as_more_come(batch):
    batch.add("a.nrrd", 0)
    batch.run()
    for seed, name in enumerate(("A.mha", "a.nii", "index.html.nii"), 1):
        batch.add(name, seed)
    assert batch.run() == [("A", "A-2"), ("a", "a"), ("a", "a-3"), ("index.html", "index.html-2")]
    assert len(batch.segmented) == 3


def test_a_renamed_scan_has_one_row_under_its_new_name_and_keeps_its_result(batch):
    batch.add("a.nii.gz", 0)
    batch.run()
    before = contents(batch.output / "a")
    batch.move("a.nii.gz", "b.nii.gz")
    assert batch.run() == batch.run() == [("b", "a")] and not batch.segmented
    batch.add("a.nii.gz", 1)
    assert batch.run() == [("a", "a-2"), ("b", "a")]
    assert contents(batch.output / "a") == before


def test_scans_that_swap_names_swap_results(batch):
    batch.add("a.nii.gz", 0)
    batch.add("b.nii.gz", 1)
    batch.run()
    for move in ("a", "c"), ("b", "a"), ("c", "b"):
        batch.move(*(f"{name}.nii.gz" for name in move))
    assert batch.run() == [("a", "b"), ("b", "a")] and not batch.segmented


def test_a_scan_that_is_moved_over_another_has_the_only_row(batch):
    batch.add("a.nii.gz", 0)
    batch.add("b.nii.gz", 1)
    batch.run()
    batch.move("a.nii.gz", "b.nii.gz")
    assert batch.run() == batch.run() == [("b", "a")] and (batch.output / "b" / "state.zip").exists()


@pytest.mark.parametrize("name", ["a.nii.gz", "Smith"])
def test_a_replaced_scan_has_one_row_and_its_earlier_result_is_kept(batch, name, tmp_path):
    batch.add(name, 0)
    ((_, folder),) = batch.run()
    before = contents(batch.output / folder)
    batch.add(name, 1)
    for _ in range(2):
        assert [state for _, state in batch.run()] == ["refused"]
    assert "another scan" in (batch.output / "summary.csv").read_text("utf-8")
    assert contents(batch.output / folder) == before
    (batch.output / folder).rename(tmp_path / "kept")
    assert len(batch.run()) == len(batch.segmented) == 1


def test_renaming_a_replacement_gives_both_scans_a_row(batch):
    for seed in range(2):
        batch.add("a.nii.gz", seed)
        batch.run()
    batch.move("a.nii.gz", "b.nii.gz")
    assert batch.run() == [("a", "a"), ("b", "b")]


def test_a_result_outlasts_its_scan_and_a_lost_ledger_or_secret_redoes_nothing(batch, tmp_path):
    batch.add("a.nii", 0)
    batch.add("Smith", 1)
    rows = batch.run()
    (batch.scans / "a.nii").unlink()
    shutil.rmtree(tmp_path / ".lrsd")
    assert batch.run() == rows and not batch.segmented
    (batch.output / "batch.zip").unlink()
    assert batch.run() == rows and not batch.segmented


@pytest.mark.parametrize("home", ["missing/folder", "a file"])
def test_a_home_that_cannot_be_written_is_named_and_nothing_is_redone(batch, tmp_path, monkeypatch, caplog, home):
    (tmp_path / "a file").touch()
    monkeypatch.delenv("LRSD_HOME")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / home))
    batch.add("Smith", 1)
    rows = batch.run()
    assert batch.run() == rows and len(rows) == 1 and not batch.segmented
    assert "Set LRSD_HOME" in caplog.text and b"Smith" not in batch.everything()


def test_dicom_in_a_batch_of_the_first_release_keeps_its_result(batch, version_1):
    """That release knew a scan by its path, and may have named its result after it."""
    shutil.copytree(version_1 / "batch", batch.output)
    write_series(read_scan(next((version_1 / "scans").glob("patient.*"))).volume, batch.scans / "patient")
    report = batch.output / "patient" / "report.json"
    scan = {"scan": {"fingerprint": fingerprint(read_scan(batch.scans / "patient").volume)}}
    report.write_text(json.dumps(json.loads(report.read_bytes()) | scan))
    ledger = read_ledger(batch.output)
    (item,) = (each for each in ledger.items.values() if each.refusal is None)
    replace(ledger, items={"patient": replace(item, stamp=stamp(batch.scans / "patient"))}).save(batch.output)
    assert batch.run() == batch.run() == [("patient", "patient")] and not batch.segmented
    assert "patient" not in read_ledger(batch.output).items


def test_dicom_and_the_folders_above_it_get_codes_that_only_the_key_undoes(batch, tmp_path):
    for seed, name in enumerate(["JohnSmith/arterial", "JohnSmith/portal", "JohnSmith/ct.nii", "Müller", "ward/a.nii"]):
        batch.add(name, seed)
    (batch.scans / "SmithJ.zip").write_text("damaged")
    (batch.scans / "SmithK.zip").symlink_to("nowhere")
    rows = batch.run(key=tmp_path / "key.csv")
    assert not any(name.encode() in batch.everything() for name in ("Smith", "ller", "arterial"))
    with (tmp_path / "key.csv").open(encoding="utf-8-sig") as file:
        key = {os.path.relpath(row["source"], batch.scans): row["code"] for row in csv.DictReader(file)}
    assert sorted(key.values()) == [label for label, _ in rows] and len(rows) == 7
    assert key["ward/a.nii"] == "ward/a" and key["JohnSmith/ct.nii"].endswith("/ct")
    assert sum(map(is_code, key.values())) == 5
    batch.move("Müller", "Meier")
    assert batch.run() == rows and not batch.segmented


def test_every_format_has_a_row_and_no_archive_is_named(batch):
    for seed, name in enumerate(["analyze.hdr", "SmithA", "SmithB", "result/beside.nii"]):
        if name.endswith(".hdr"):
            sitk.WriteImage(phantom(seed=seed).to_sitk(), batch.scans / name)
        else:
            batch.add(name, seed)
    for file in list((batch.scans / "SmithA").iterdir()):
        file.with_suffix(".dcm.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    shutil.make_archive(batch.scans / "SmithC", "gztar", batch.scans / "SmithB")
    for name in ("a.mgz", "lone.img", "result/report.json", "result/mask.nii.gz", "result/state.zip"):
        (batch.scans / name).write_text("x")
    rows = batch.run()
    assert len(rows) == 7 and b"Smith" not in batch.everything()
    assert {("a", "refused"), ("analyze", "analyze"), ("result/beside", "result_beside")} <= set(rows)
    assert len(batch.segmented) == 4


def test_names_are_kept_on_request_and_a_later_run_without_it_redoes_nothing(batch):
    batch.add("study/one", 0)
    batch.add("study/two", 1)
    assert batch.run(keep_names=True) == batch.run() == [("study/one", "study_one"), ("study/two", "study_two")]
    assert not batch.segmented


def test_a_key_never_replaces_another_file(batch, tmp_path):
    batch.add("a.nii", 0)
    (tmp_path / "key.csv").write_text("my,notes")
    with pytest.raises(InputError, match="is no key"):
        batch.run(key=tmp_path / "key.csv")
    assert not batch.output.exists()


@pytest.mark.parametrize("files", [("study/001.dcm",), ("ct.raw", "ct.mhd")])
def test_a_scan_whose_data_files_are_overwritten_gets_another_stamp(tmp_path, files):
    (tmp_path / "study").mkdir()
    for name in files:
        (tmp_path / name).write_text("one")
    scan = tmp_path / files[-1] if len(files) > 1 else tmp_path
    before = stamp(scan)
    assert stamp(scan) == before
    (tmp_path / files[0]).write_text("another")
    assert stamp(scan) != before


def test_a_batch_goes_on_with_a_later_bundled_model_and_says_so_but_not_with_an_own_one(
    version_1, liver_model, monkeypatch, caplog
):
    monkeypatch.setattr(api, "models_for", lambda *_: (replace(liver_model, hash="later"),))
    scans, output = version_1 / "scans", version_1 / "batch"
    before = contents(output / "patient")
    with ThreadPoolExecutor(1) as here:
        with pytest.raises(ResultError, match="same options"):
            lrsd.segment_folder(scans, output, model="own.lrsd", executor=here)
        assert len(lrsd.segment_folder(scans, output, executor=here)) == 2
    assert "results of two models" in caplog.text and contents(output / "patient") == before

    report = shutil.copytree(output / "patient", output / "later") / "report.json"
    report.write_text(json.dumps(json.loads(report.read_bytes()) | {"model": {"hashes": {"liver": "later"}}}))
    assert "2 different models" in run("summarise", output).out
    assert "2 different models" in (output / "index.html").read_text()
