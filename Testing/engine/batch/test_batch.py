import csv
import json
import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

import lrsd
from lrsd import api
from lrsd.errors import ResultError
from lrsd.export.batch_folder.ledger import Item, Ledger
from lrsd.export.batch_folder.listing import list_results
from lrsd.export.batch_folder.sheet import summarise
from lrsd.io.reading import write_volume
from lrsd.model.files import load_models
from lrsd.runtime import executors
from lrsd.settings import DEFAULT
from support.cluster import cluster
from support.commands import ORGAN, ROUGH_TRAINING, refusal, run, succeeds
from support.dicom import identifiers_in, write_series
from support.result_checks import contents
from support.scans import phantom
from support.waiting import wait_until

GOOD = ["<b>x#1", "=1+1", "series", "ward/=1+1"]


@pytest.fixture(scope="module")
def first_batch(own_model, tmp_path_factory):
    """A folder with `scans`, and with their `results` from local processes."""
    root = tmp_path_factory.mktemp("batch")
    (root / "scans" / "ward").mkdir(parents=True)
    for seed, name in enumerate(["<b>x#1.nrrd", "=1+1.nii.gz", "ward/=1+1.mha"], 5):
        write_volume(phantom(seed=seed), root / "scans" / name)
    write_series(phantom(seed=9), root / "scans" / "series")
    (root / "scans" / "broken.nii").write_text("no scan")
    ran = run("batch", root / "scans", "-o", root / "results", "--organ", ORGAN, "--model", own_model, "--keep-names")
    assert ran.code == 3, ran.err
    assert "broken: refused" in ran.out
    return root


@pytest.fixture
def root(first_batch, tmp_path):
    return shutil.copytree(first_batch, tmp_path / "moved")


@pytest.fixture
def again(root, own_model):
    def segment_folder(**options):
        with ThreadPoolExecutor(1) as here:
            options = {"organ": ORGAN, "model": own_model, "executor": here, "keep_names": True} | options
            return {entry.label: entry for entry in lrsd.segment_folder(root / "scans", root / "results", **options)}

    return segment_folder


def rows(folder):
    return list(csv.DictReader((folder / "summary.csv").read_text("utf-8-sig").splitlines()))


def test_a_batch_goes_on_past_a_bad_scan_and_keeps_names_as_text(first_batch):
    results = first_batch / "results"
    table = rows(results)
    assert sorted(row["case"] for row in table) == ["'=1+1", "<b>x#1", "broken", "series", "ward/=1+1"]
    assert [row["case"] for row in table if not row["volume_ml"]] == ["broken"]
    page = (results / "index.html").read_text()
    assert "<b>x" not in page and "&lt;b&gt;x#1" in page
    assert 'src="./_b_x%231/preview.png"' in page and (results / "_b_x#1" / "preview.png").exists()
    assert not any(map(identifiers_in, contents(results).values()))


def test_resuming_does_only_what_is_missing_and_touches_no_result(root, again):
    lrsd.approve(root / "results" / "series")
    os.utime(root / "scans" / "=1+1.nii.gz")
    write_volume(phantom(seed=11), root / "scans" / "broken.nii")
    before = {entry.folder: contents(entry.folder) for entry in list_results(root / "results")}
    entries = again()
    assert len(before) == 4 and all(contents(folder) == files for folder, files in before.items())
    assert entries["broken"].folder == root / "results" / "broken"
    assert len(entries) == 5 and list(entries)[-1] == "series"


def test_another_scan_under_a_finished_name_is_not_passed_off_as_done(root, again):
    write_volume(phantom(seed=12), root / "scans" / "=1+1.nii.gz")
    before = contents(root / "results" / "=1+1")
    again()
    assert any("another scan" in row["reasons"] for row in rows(root / "results") if row["verdict"] == "refused")
    assert contents(root / "results" / "=1+1") == before


def test_doubtful_cases_come_first_in_the_list_the_table_and_the_sheet(root):
    results = root / "results"
    assert {entry.verdict for entry in list_results(results)} == {"good"}
    file = results / "series" / "report.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"verdict": "doubtful", "reasons": ["It is <odd>."]}))
    assert "series: doubtful. It is <odd>." in succeeds("summarise", results)
    assert [entry.label for entry in list_results(results)] == ["series", "<b>x#1", "=1+1", "ward/=1+1"]
    assert [row["verdict"] for row in rows(results)] == ["doubtful", "refused", "good", "good", "good"]
    page = (results / "index.html").read_text()
    assert page.index("It is &lt;odd&gt;.") < page.index("<h2>broken") < page.index("<h2>=1+1")


def test_a_damaged_report_is_listed_as_doubtful(root):
    (root / "results" / "series" / "report.json").write_text("[")
    entry, *others = list_results(root / "results")
    assert (entry.label, entry.verdict) == ("series", "doubtful")
    assert {other.verdict for other in others} == {"good"}
    assert "report.json is damaged" in entry.reasons[0]


def test_an_unforeseen_error_fails_one_scan_and_is_not_quoted(root, again, monkeypatch):
    def fail(*_arguments, **_options):
        raise RuntimeError("Doe^Jane")

    monkeypatch.setattr(api, "segment", fail)
    write_volume(phantom(seed=11), root / "scans" / "broken.nii")
    entries = again()
    assert "RuntimeError" in entries["broken"].reasons[0] and "Jane" not in entries["broken"].reasons[0]
    assert all(entries[label].folder for label in GOOD)


@pytest.mark.parametrize("name", ["summary.csv", "lesions.csv", "index.html"])
def test_summarising_replaces_its_own_lists_and_not_the_users(tmp_path, name):
    ledger = Ledger("liver", DEFAULT, (), {"a.nii": Item("a", "a")})
    ledger.save(tmp_path)
    assert summarise(tmp_path) == summarise(tmp_path)
    (tmp_path / name).write_text("case,my notes")
    with pytest.raises(ResultError, match=f"{name} of your own"):
        summarise(tmp_path)
    assert (tmp_path / name).read_text() == "case,my notes"


def test_a_batch_refuses_what_would_mix_or_lose_work(root, own_model, tmp_path):
    own, before = ("--organ", ORGAN, "--model", own_model), contents(root)
    assert "same options" in refusal("batch", root / "scans", "-o", root / "results", "--method", "srdm", *own)
    assert "holds the scans" in refusal("batch", root / "scans", "-o", root, *own)
    (tmp_path / "empty").mkdir()
    assert "no scans" in refusal("batch", tmp_path / "empty", "-o", root / "new", *own)
    assert contents(root) == before and not (root / "new").exists()


def test_a_process_reads_a_model_once(own_model):
    assert api.models_for(ORGAN, own_model) is api.models_for(ORGAN, str(own_model))


def test_an_address_without_a_scheduler_is_refused(root, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        assert "No Dask scheduler answers" in refusal(
            "batch", root / "scans", "-o", root / "new", "--scheduler", address
        )


def test_dask_gives_the_local_model_and_results_though_a_worker_is_killed(root, own_dataset, own_model, tmp_path):
    with cluster(tmp_path) as (client, processes):
        scheduler = "--scheduler", client.scheduler.address
        succeeds("train", own_dataset, "-o", tmp_path / "dask.lrsd", "--no-measure", *ROUGH_TRAINING, *scheduler)
        assert load_models(ORGAN, tmp_path / "dask.lrsd")[0].hash == load_models(ORGAN, own_model)[0].hash

        (root / "scans" / "broken.nii").unlink()
        own = "--organ", ORGAN, "--model", own_model, "--keep-names"
        with ThreadPoolExecutor(1) as background:
            batch = background.submit(succeeds, "batch", root / "scans", "-o", root / "dask", *own, *scheduler)
            wait_until(lambda: all(client.processing().values()))
            processes["a"].kill()
            assert "4 scans: 4 good." in batch.result()
            assert len(client.nthreads()) == 1

            batch = background.submit(refusal, "batch", root / "scans", "-o", root / "cut", *own, *scheduler)
            wait_until(lambda: all(client.processing().values()))
            client.close()  # or it would spend half a minute on reconnecting
            processes["scheduler"].kill()
            assert "The scheduler went away" in batch.result(timeout=120)
    for entry in list_results(root / "results"):
        for name in ("mask.nii.gz", "lesions.nii.gz"):
            assert (root / "dask" / entry.folder.name / name).read_bytes() == (entry.folder / name).read_bytes()
