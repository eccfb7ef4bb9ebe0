"""Runs each page's `sh` and `python` blocks in order, in a fresh folder that holds the files of `example_files`.

Two slow stages, which other tests prove, are stood in for: training gives the bundled model, and each organ is fitted
once. Commands that need a cluster or the real scans are only parsed, and Slicer's examples run with the panel's tests.
"""

import json
import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import typer

import lrsd
from lrsd import api, cli
from lrsd.datasets.synthetic import synthetic_patient
from lrsd.io.reading import write_volume
from lrsd.model.files import load_models, save_models
from lrsd.organs import ORGANS
from lrsd.runtime import executors
from lrsd.training import runs
from support.commands import succeeds
from support.dicom import write_series
from support.docs import PAGES, ROOT, blocks

COARSE_MM = (4.0, 4.0, 5.0)


@pytest.fixture(scope="module")
def example_files(liver_model, case, patient, scan_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    shutil.copy(scan_file, folder / "scan.nii.gz")
    write_volume(patient.labels.with_array(patient.labels.array + patient.tumour.array), folder / "labels.nii.gz")
    write_series(patient.scan, folder / "series")
    lrsd.write_result(case, folder / "result")
    write_volume(synthetic_patient(load_models("lungs"), spacing=COARSE_MM).scan, folder / "chest.nii.gz")
    save_models([replace(liver_model, population_only=False)], folder / "own.lrsd")
    for seed, split in enumerate(["Tr"] * 5 + ["Ts"]):
        other = synthetic_patient([liver_model], seed=seed, spacing=COARSE_MM)
        labels = other.labels.with_array(other.labels.array + other.tumour.array)
        for kind, volume in (("images", other.scan), ("labels", labels)):
            (folder / "dataset" / f"{kind}{split}").mkdir(parents=True, exist_ok=True)
            write_volume(volume, folder / "dataset" / f"{kind}{split}" / f"case{seed}.nii.gz")
    (folder / "dataset" / "dataset.json").write_text(json.dumps({"labels": {"1": "liver", "2": "tumour"}}))
    shutil.copytree(folder / "dataset" / "imagesTs", folder / "scans")
    return folder


@pytest.fixture(scope="module")
def fits(case):
    return {"liver": case.fits[0]}


@pytest.fixture
def stand_ins(liver_model, fits, monkeypatch):
    fit_organ = api.fit_organ

    def fitted_once(scan, model, settings, **_options):
        name = model.organ.name if model.organ.name in ORGANS else "liver"
        if name not in fits:
            fits[name] = fit_organ(scan, model)
        return replace(fits[name], organ=model.organ, settings=settings)

    monkeypatch.setattr(api, "fit_organ", fitted_once)
    monkeypatch.setattr(runs, "train_model", lambda _cases, organ, **_: replace(liver_model, organ=organ))
    monkeypatch.setattr(executors, "_LocalProcesses", ThreadPoolExecutor)


def run_line(line):
    words = shlex.split(line.removeprefix("uv run "), comments=True)
    for word in words:
        assert not word.startswith(("Testing/", ".ci/")) or (ROOT / word).exists(), line
    if words[:1] != ["lrsd"]:
        return
    if "--scheduler" in words or "../shared" in line:
        typer.main.get_command(cli.app).commands[words[1]].make_context(words[1], words[2:])
    else:
        succeeds(*words[1:])


@pytest.mark.usefixtures("stand_ins")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_example_runs(page, example_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "work"))
    names = {"__name__": "__main__"}
    for language, text in blocks(page):
        assert language, "a block without a language would escape this test"
        if language in ("sh", "bash"):
            for line in text.replace("\\\n", " ").splitlines():
                run_line(line)
        elif language == "python" and "slicer." not in text:
            exec(compile(text, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_its_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_command_line_page_names_every_command():
    page = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    assert [name for name in typer.main.get_command(cli.app).commands if f"`{name}`" not in page] == []
