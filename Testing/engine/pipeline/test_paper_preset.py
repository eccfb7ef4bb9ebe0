"""The 2017 paper's method from end to end, with the bundled models on the synthetic patient."""

import json
from dataclasses import replace
from unittest.mock import Mock

import pytest

import lrsd
from lrsd.atlas import fitting, lesions
from lrsd.datasets.synthetic import synthetic_patient
from lrsd.geometry.metrics import compare
from lrsd.geometry.resampling import resample
from lrsd.model.files import load_models
from lrsd.pipeline import initialise
from lrsd.pipeline.runner import Search
from lrsd.predictors.cascade import VoxelClassifier
from lrsd.predictors.profiles import Profiles
from lrsd.settings import DEFAULT, PAPER, choose_settings
from lrsd.shape import priors
from support.commands import succeeds


def watched(monkeypatch, owner, name):
    """A record of the calls, which still go through."""
    calls = Mock(side_effect=getattr(owner, name))
    monkeypatch.setattr(owner, name, lambda *given, **named: calls(*given, **named))
    return calls


def test_the_command_runs_the_papers_algorithms_on_drawn_columns_and_says_so(patient, scan_file, tmp_path, monkeypatch):
    on_images, on_shapes = watched(monkeypatch, lesions, "decompose"), watched(monkeypatch, priors, "decompose")
    patient_atlas = watched(monkeypatch, fitting, "_fit_members")
    posterior = watched(monkeypatch, initialise, "first_mask")
    profiles, classifiers = watched(monkeypatch, Profiles, "predict"), watched(monkeypatch, VoxelClassifier, "predict")
    printed = succeeds("segment", scan_file, "-o", tmp_path, "--preset", "paper")

    assert (on_images.call_count, patient_atlas.call_count, posterior.call_count) == (3, 1, 1)
    assert on_shapes.call_count == profiles.call_count == 30
    assert [call.args[0].stage.name for call in classifiers.call_args_list] == ["locate", "coarse"]
    case = lrsd.read_result(tmp_path)
    assert compare(case.mask(), patient.labels).jaccard > 90
    assert case.mask().array[patient.tumour.array].mean() > 0.95
    (note,) = json.loads((tmp_path / "report.json").read_text())["notes"]
    assert "drawn from" in note
    assert note in " ".join(printed.split())


def test_a_lungs_outline_needs_no_later_classifier_and_no_lesion_network():
    (model,) = load_models("right-lung")
    chest = synthetic_patient([model])
    bare = replace(model, lesions=None, cascade=replace(model.cascade, levels=None))
    search = Search(chest.scan, bare, PAPER)
    *_, last = search.states(search.first)
    logits = search._parts.refine(search.run, last.estimate).solid.organ
    mask = chest.scan.with_array(resample(logits, chest.scan.grid, fill=-1).array > 0)
    assert compare(mask, chest.labels).jaccard > 88


@pytest.mark.parametrize(
    ("changes", "needed"),
    [
        ([], False),
        (["evidence=profiles"], False),
        (["atlas=none", "shape_prior=none", "solver=admm"], False),
        (["method=srdm", "deformation_prior=ffd"], False),
        (["solver=admm"], True),
        (["shape_prior=pca"], True),
        (["registration=template"], True),
        (["method=srdm"], True),
    ],
)
def test_only_the_settings_that_read_single_cases_need_columns(changes, needed):
    assert choose_settings(DEFAULT, None, changes).needs_columns == needed
