"""Model files, the bundled models and their cards."""

from dataclasses import replace

import pytest

from lrsd.errors import ModelError
from lrsd.lesions.network import LesionNetwork
from lrsd.model.card import METHOD_NOTE, with_accuracy
from lrsd.model.files import BUNDLED, load_models, save_models
from lrsd.model.population import population_copy
from lrsd.model.schema import MODELS
from lrsd.organs import ORGANS
from lrsd.predictors.predictor import Guides


@pytest.mark.parametrize("organ", ORGANS)
def test_a_bundled_model_is_small_holds_no_patient_and_credits_its_data(organ):
    (model,) = load_models(organ)
    assert (BUNDLED / f"{organ}.lrsd").stat().st_size < 10e6
    assert model.organ == ORGANS[organ]
    assert model.population_only
    assert (model.shapes.repository, model.shapes.patients, model.atlas.cases) == (None, (), ())
    assert model.sealed().hash == model.hash
    assert isinstance(model.lesions, LesionNetwork)
    assert METHOD_NOTE in model.card
    assert "CC BY" in model.card
    assert "Jaccard" in model.card


def test_a_model_comes_back_from_its_file_unchanged(own_model, tmp_path):
    save_models(load_models(None, own_model), tmp_path / "again.lrsd")
    assert (tmp_path / "again.lrsd").read_bytes() == own_model.read_bytes()


def test_a_population_copy_is_another_model_and_says_so(own_model):
    (full,) = load_models(None, own_model)
    copy = population_copy(full)
    assert copy.hash != full.hash
    assert "Full model" in full.card
    assert "Full model" not in copy.card


def test_a_card_keeps_only_the_latest_accuracy(liver_model):
    card = with_accuracy(with_accuracy(liver_model, "First figures."), "Second figures.").card
    assert card.endswith("Second figures.\n")
    assert "First figures" not in card


def test_a_model_of_another_organ_is_refused():
    with pytest.raises(ModelError, match="a model of liver, not of lungs"):
        load_models("lungs", BUNDLED / "liver.lrsd")


def test_a_model_of_a_later_format_is_refused(tmp_path):
    replace(MODELS, migrations=(*MODELS.migrations, list)).save((), tmp_path / "later.lrsd")
    with pytest.raises(ModelError, match=r"later|newer"):
        load_models("liver", tmp_path / "later.lrsd")


def test_a_model_without_all_its_classifiers_is_refused(liver_model, tmp_path):
    for change in (
        {"lesions": replace(liver_model.cascade.refinement, ensemble=())},
        {"cascade": replace(liver_model.cascade, levels=liver_model.cascade.levels[:2])},
    ):
        save_models([replace(liver_model, **change)], tmp_path / "a.lrsd")
        with pytest.raises(ModelError, match="damaged"):
            load_models("liver", tmp_path / "a.lrsd")


def test_a_models_stages_come_from_its_file(liver_model, patient, tmp_path):
    first = liver_model.cascade.locate
    cascade = replace(liver_model.cascade, locate=replace(first, stage=replace(first.stage, spacing=9.0)))
    save_models([replace(liver_model, cascade=cascade)], tmp_path / "a.lrsd")
    (model,) = load_models("liver", tmp_path / "a.lrsd")
    assert model.cascade.locate.predict(model.subject(patient.scan), Guides()).organ.grid.spacing == (9.0, 9.0, 9.0)


@pytest.mark.parametrize("change", [{"spacing": 1e-3}, {"spacing": float("nan")}, {"band": 1e6}, {"reach": 10**6}])
def test_a_stage_that_would_need_a_vast_grid_is_refused(liver_model, change):
    with pytest.raises(ValueError, match="out of range"):
        replace(liver_model.cascade.locate.stage, **change)
