"""Training the lesion network."""

import numpy as np
import pytest

import lrsd
from lrsd.geometry.volume import Volume
from lrsd.lesions.network import LesionNetwork
from lrsd.model.files import load_models
from lrsd.organs import LIVER, RIGHT_LUNG
from lrsd.training import runs
from lrsd.training.sample import Sample
from support import phantoms
from support.commands import ORGAN, ROUGH_TRAINING, refusal, succeeds
from support.scans import phantom


class Balls:
    """A dark ball in noise."""

    symmetric = True

    def __call__(self, rng):
        from lrsd.training.networks.fitting import Patch

        places = np.moveaxis(np.indices((32,) * 3), 0, -1)
        truth = (np.linalg.norm(places - rng.uniform(8, 24, 3), axis=-1) < 8).astype(np.float32)
        return Patch(
            (rng.normal(0, 0.5, truth.shape) - truth)[..., None].astype(np.float32), truth, np.ones_like(truth)
        )


def test_training_learns_and_goes_on_from_its_checkpoint(torch, tmp_path, monkeypatch):
    from lrsd.training.networks import fitting

    def interrupted(_doing, share):
        if share > 0.6:
            raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "_CHECKPOINT_STEPS", 30)
    with pytest.raises(KeyboardInterrupt):
        fitting.fit_unet(Balls(), 60, tmp_path / "checkpoint", interrupted)
    shares = []
    unet = fitting.fit_unet(Balls(), 60, tmp_path / "checkpoint", lambda _doing, share: shares.append(share))
    assert shares[0] == 0.5
    patch = Balls()(np.random.default_rng(99))
    logits = unet.logits(patch.channels)
    assert np.percentile(logits[patch.truth == 1], 10) > np.percentile(logits[patch.truth == 0], 97)


@pytest.mark.parametrize("organ", [LIVER, RIGHT_LUNG], ids=lambda organ: organ.name)
def test_patches_hold_synthetic_lesions_and_no_value_that_would_spoil_training(torch, organ):
    from lrsd.training.networks.lungs import LungPatches
    from lrsd.training.networks.outgrowths import OutgrowthPatches
    from lrsd.training.networks.patches import Scan
    from lrsd.training.networks.solid_organs import SolidOrganPatches

    inside, level = phantoms.truth().array.astype(np.float32), float(np.mean(organ.healthy_hu))
    sample = Sample(Volume(40 + (level - 40) * inside, phantoms.GRID), inside, np.zeros_like(inside), level)
    for kind, spacing in ((LungPatches if organ.holds_air else SolidOrganPatches, 1.5), (OutgrowthPatches, 4.0)):
        draw, rng = kind([Scan.of(sample, spacing, organ)], organ), np.random.default_rng(0)
        patches = [draw(rng) for _ in range(25)]
        lesions = [patch.truth.reshape(*patch.channels.shape[:3], -1)[..., 0] for patch in patches]
        assert 8 < sum(lesion.max() > 0.5 for lesion in lesions) < 24
        for patch in patches:
            assert np.abs(patch.channels).max() < 10
            assert -1e-3 < patch.truth.min() <= patch.truth.max() < 1.001
            assert -1e-3 < patch.weight.min() <= patch.weight.max() < 6.01


def test_one_option_gives_an_own_model_the_network(torch, own_dataset, own_model, tmp_path, monkeypatch):
    from lrsd.training.networks import training

    monkeypatch.setattr(runs, "train_model", lambda *_cases, **_options: load_models(ORGAN, own_model)[0])
    monkeypatch.setattr(training, "_WITHIN_STEPS", 60)
    monkeypatch.setattr(training, "_BEYOND_STEPS", 60)
    path = tmp_path / "own.lrsd"
    options = "--lesion-network", "--population-only", "--no-measure"
    assert "A learned U-Net" in succeeds("train", own_dataset, "-o", path, *ROUGH_TRAINING, *options)
    assert isinstance(load_models(ORGAN, path)[0].lesions, LesionNetwork)
    ours, plain = (lrsd.segment(phantom(seed=6), organ=ORGAN, model=each) for each in (path, own_model))
    assert phantoms.same_mask(ours, plain)


def test_without_torch_the_option_is_refused_before_any_work(own_dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "find_spec", lambda _name: None)
    assert "needs torch" in refusal("train", own_dataset, "-o", tmp_path / "own.lrsd", "--lesion-network")
    assert not list(tmp_path.iterdir())
