"""The lesion map is worked out around an edit alone, and must not show it."""

from dataclasses import replace

import numpy as np
import pytest

from lrsd.case.edits import Edit, Paint
from lrsd.case.lesion_map import draw_map, redraw_map
from lrsd.geometry.regions import covering, reframe, tight
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume
from lrsd.lesions.sparse import WeightedResidual
from support import phantoms

THRESHOLD_HU = 2.0


@pytest.mark.parametrize("spacing", [(1.2, 1.2, 1.0), (1.5, 1.5, 5.0)])
def test_a_map_that_follows_each_edit_equals_one_that_is_worked_out_whole(spacing):
    grid = Grid.around(np.array([-phantoms.RADII, phantoms.RADII]), spacing, 28)
    case = phantoms.case(grid=grid)
    first, points = case.residuals[0].weighted, grid.points()
    shown = case.lesion_map(THRESHOLD_HU)
    automatic = shown.array.copy()
    for value, place in ((1, phantoms.TIP), (0, (-38, 5, 0)), (1, (0, 45, 0)), (0, (20, -25, 20))):
        ball = tight(Volume(np.linalg.norm(points - place, axis=-1) < 18, grid))
        drawn, case = case.residuals, case.with_edit(Edit("Paint", {}, (Paint(value, ball),)))
        assert redraw_map(shown, drawn, case.residuals, THRESHOLD_HU)

    (part,), (fit,) = case.residuals, case.fits
    ct = resample(case.ct, covering(first.hu.grid, [case.ct.grid]))
    whole = WeightedResidual.of(ct, part.organ, fit.healthy, fit.lesion_logits, fit.organ, first.noise)
    expected = draw_map(case.ct.grid, [replace(part, weighted=whole)], THRESHOLD_HU).array
    assert np.abs(expected - automatic).max() > 10
    inside = resample(part.organ, part.weighted.hu.grid, fill=0).array > 0
    weight = reframe(ct.with_array(whole.weight), part.weighted.hu.grid).array
    np.testing.assert_allclose(part.weighted.weight[inside], weight[inside], rtol=0.02)
    assert np.abs(shown.array - expected).max() <= 1 and np.mean(shown.array != expected) < 1e-5
    assert not redraw_map(shown, case.residuals, case.with_label("Other").residuals, THRESHOLD_HU)
