import numpy as np
import pytest

from lrsd.organs import LIVER, RIGHT_LUNG
from lrsd.runtime.progress import silent
from lrsd.tools.lesion.sight import network
from lrsd.training.sample import Sample
from support import phantoms


@pytest.mark.usefixtures("torch")
def test_simulated_prompts_agree_with_the_truth_and_train_a_network_like_the_bundled_one(tmp_path):
    from lrsd.training.networks.fitting import fit_unet
    from lrsd.training.networks.outlining import PromptedPatches
    from lrsd.training.networks.single_lesions import LesionCubes

    scan, organ = phantoms.scan().volume, phantoms.truth().array.astype(np.float32)
    lesion = phantoms.ball(scan.grid, *phantoms.DARK[:2]).astype(np.float32)
    liver = Sample(scan.with_array(scan.array.astype(np.float32)), organ, lesion, phantoms.ORGAN_HU)
    lung = Sample(scan.with_array(scan.array - 950 * organ), organ, 0 * lesion, -840.0)
    draw = PromptedPatches(LesionCubes([liver], LIVER), LesionCubes([lung], RIGHT_LUNG), tmp_path / "checkpoint")
    assert fit_unet(draw, 1, tmp_path / "checkpoint", silent).inputs == network().inputs

    rng = np.random.default_rng(0)
    patches = [draw(rng) for _ in range(30)]
    inside, outside = (np.concatenate([each.truth[each.channels[..., n] > 1.99] for each in patches]) for n in (4, 5))
    assert len(inside) and len(outside) and inside.min() > 0.5 >= outside.max()
    assert np.mean(np.concatenate([each.truth[each.channels[..., 6] > 0.7] for each in patches])) > 0.7
    assert all(np.isfinite(each.channels).all() for each in patches)
