"""A volume whose file has lost its voxel size."""

import pytest

from lrsd.errors import LrsdError
from support.scans import on_a_scanners_matrix, phantom, without_geometry

LOST = without_geometry(on_a_scanners_matrix(phantom()))


def test_a_lost_voxel_size_is_refused_until_the_user_gives_it(clinician):
    ui, volume = clinician.ui, clinician.load(LOST)
    clinician.press("segmentButton")
    assert "lost its voxel size" in ui.segmentMessage.text and clinician.session.run is None
    with pytest.raises(LrsdError, match="lost its voxel size"):
        clinician.widget.logic.segment(volume)
    clinician.type("voxelSizeEdit", "0.7")
    clinician.press("voxelSizeButton")
    assert "three positive numbers" in ui.segmentMessage.text
    clinician.type("voxelSizeEdit", "0.7 x 0.8 x 2.5")
    clinician.press("voxelSizeButton")
    assert volume.GetSpacing() == (0.7, 0.8, 2.5)
    assert not ui.voxelSizeButton.visible and not ui.segmentMessage.text


def test_a_confirmed_millimetre_reaches_the_search(clinician):
    clinician.load(LOST)
    clinician.type("voxelSizeEdit", "1, 1, 1")
    clinician.press("voxelSizeButton")
    clinician.press("segmentButton")
    # The phantom is no liver, so the search may end either way.
    assert clinician.session.result is not None or "No liver was found" in clinician.ui.segmentMessage.text
