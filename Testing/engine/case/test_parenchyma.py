"""The HU of an organ's own tissue."""

from dataclasses import replace

import numpy as np
import pytest

from lrsd.case.case import Case
from lrsd.case.parenchyma import parenchyma, parenchyma_lines
from lrsd.geometry.volume import Volume
from lrsd.io.scan import Scan
from lrsd.organs import LIVER, RIGHT_LUNG
from support import phantoms
from support.dates import GRID

POINTS = GRID.points()
VESSELS = np.hypot((POINTS[..., 0] + 9) % 18 - 9, (POINTS[..., 1] + 9) % 18 - 9) < 3
TUMOUR = phantoms.ball(GRID, *phantoms.DARK[:2])


def case_of(hu, organ):
    """The mask is the phantom liver's, and the tumour is accepted."""
    case = Case.of(phantoms.scan(GRID), [phantoms.fit()], "Phantom").with_lesion_decision(1, "accepted")
    ct = Scan(Volume(hu.astype(np.int16), GRID)).volume
    return Case(replace(case.automatic, ct=ct, fits=(replace(case.fits[0], organ=organ),)), case.log)


@pytest.mark.parametrize(("tissue", "vessel"), [(100, 190), (58, 30), (10, 45)], ids=["portal", "plain", "fatty"])
def test_a_livers_hu_is_without_its_vessels_and_lesions(tissue, vessel):
    hu = np.where(TUMOUR, -20, np.where(VESSELS, vessel, tissue)) + np.random.default_rng(0).normal(0.5, 10, GRID.shape)
    case = case_of(np.floor(hu), LIVER)
    ((found,), (liver,)) = parenchyma(case), case.measurements()
    assert found.parenchyma_hu == pytest.approx(tissue, abs=1) and abs(liver.mean_hu - tissue) > 1.5
    assert found.low_attenuation_percent is None


def test_a_lung_has_its_share_under_950_hu_and_its_volume_without_the_tumour():
    hu = np.where(TUMOUR, 40, np.where(VESSELS, 30, np.where(POINTS[..., 0] > 25, -970, -850)))
    case = case_of(hu, RIGHT_LUNG)
    lung = (phantoms.whole(case) > 0) & ~case.on_scan_grid(case.lesion(1).region).array
    (found,) = parenchyma(case)
    assert found.tumour_free_ml == pytest.approx(lung.sum() * GRID.voxel_ml)
    assert found.low_attenuation_percent == pytest.approx(100 * (hu[lung] == -970).mean())
    assert -875 < found.parenchyma_hu < -850
    assert f"{found.low_attenuation_percent:.1f} % under -950 HU" in parenchyma_lines(case)[0]


def test_an_erased_organ_has_no_hu():
    case = phantoms.case(grid=GRID)
    (found,) = parenchyma(phantoms.painted(case, np.ones(GRID.shape, bool), 0))
    assert (found.tumour_free_ml, found.parenchyma_hu) == (0, None)
