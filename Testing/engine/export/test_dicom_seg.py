"""The DICOM SEG, read back with pydicom alone."""

from dataclasses import replace

import numpy as np
import pydicom
import pytest
from scipy.spatial.transform import Rotation

from lrsd.case.case import Case
from lrsd.errors import InputError, ResultError
from lrsd.export.dicom_seg import export_dicom_seg
from lrsd.io.reading import read_scan, write_volume
from lrsd.io.scan import checked_scan
from lrsd.organs import LEFT_LUNG
from support import phantoms
from support.dicom import IDENTIFIERS, enhanced, save, slices_of
from support.scans import placed, reordered, turned

GRID = replace(phantoms.GRID, shape=(28, 55, 75), spacing=(3.0, 3.1, 5.0))


@pytest.fixture(scope="module")
def fit():
    return phantoms.fit()


def points_of(seg, number):
    """Where the voxels of one segment lie."""
    shared, which = seg.SharedFunctionalGroupsSequence[0], "SegmentIdentificationSequence"
    cosines = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))
    steps = cosines[::-1] * np.reshape(shared.PixelMeasuresSequence[0].PixelSpacing, (2, 1))
    return np.concatenate(
        [
            np.argwhere(plane) @ steps + frame.PlanePositionSequence[0].ImagePositionPatient
            for plane, frame in zip(seg.pixel_array, seg.PerFrameFunctionalGroupsSequence, strict=True)
            if (frame.get(which) or shared.get(which))[0].ReferencedSegmentNumber == number
        ]
    )


def assert_same_voxels(points, mask):
    indices = mask.grid.indices(points)
    np.testing.assert_allclose(indices, np.rint(indices), atol=1e-3)
    assert sorted(np.rint(indices).tolist()) == np.argwhere(mask.array).tolist()


@pytest.mark.parametrize("kind", ["axial", "feet first and oblique", "enhanced", "anonymised"])
def test_a_seg_holds_the_same_voxels_in_the_same_place_and_refers_to_its_series(tmp_path, fit, kind):
    grid = turned(GRID, Rotation.from_euler("xz", (10, 20), degrees=True)) if "oblique" in kind else GRID
    slices = slices_of(reordered(phantoms.scan(grid).volume, (0, 1, 2), (0, 2) if "feet" in kind else ()))
    if kind == "anonymised":
        for each in slices:
            del each.PatientBirthDate, each.StudyDate, each.AccessionNumber, each.SliceThickness
    source = save([enhanced(slices)] if kind == "enhanced" else slices, tmp_path / "ct")
    case = Case.of(read_scan(source), [fit], "Case").with_lesion_decision(1, "accepted").with_status("approved")
    export_dicom_seg(case, source, source / "seg.dcm")

    seg = pydicom.dcmread(source / "seg.dcm")
    assert [segment.SegmentLabel for segment in seg.SegmentSequence] == ["Liver", "Liver lesions"]
    assert seg.SegmentSequence[1].SegmentedPropertyTypeCodeSequence[0].CodeMeaning == "Mass"
    assert_same_voxels(points_of(seg, 1), case.mask())
    assert_same_voxels(points_of(seg, 2), case.lesions()[0].region)
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == slices[0].SeriesInstanceUID
    for keyword in ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert seg[keyword].value == IDENTIFIERS[keyword]
    assert "approved" in seg.SeriesDescription


def test_a_seg_of_a_tilted_series_with_a_gap_lies_on_the_slices_as_scanned(tmp_path, fit):
    leaning = turned(GRID, Rotation.from_euler("x", 15, degrees=True))
    tilted = placed(
        np.empty(GRID.shape), np.vstack([GRID.steps[0], leaning.steps[1:]]), GRID.origin - np.array([0, 0, 20])
    )
    slices = slices_of(phantoms.scan(tilted.grid).volume)
    source = save(slices[:14] + slices[15:], tmp_path / "ct")
    case = Case.of(read_scan(source), [replace(fit, organ=LEFT_LUNG)], "Case")
    export_dicom_seg(case, source, tmp_path / "seg.dcm")

    seg = pydicom.dcmread(tmp_path / "seg.dcm")
    points, truth = points_of(seg, 1), phantoms.truth(tilted.grid).array
    indices = tilted.grid.indices(points)
    np.testing.assert_allclose(indices, np.rint(indices), atol=1e-3)
    assert truth[*np.rint(indices).astype(int).T].mean() > 0.97
    assert len(points) == pytest.approx(truth.sum() - truth[14].sum(), rel=0.04)
    (segment,) = seg.SegmentSequence
    assert segment.AnatomicRegionSequence[0].AnatomicRegionModifierSequence[0].CodeMeaning == "Left"


def test_a_seg_is_refused_for_another_scan_without_dicom_and_in_place_of_a_slice(tmp_path, fit):
    volume = phantoms.scan(GRID).volume
    case = Case.of(checked_scan(volume), [fit], "Case")
    source = save(slices_of(volume), tmp_path / "ct")
    other = save(slices_of(volume.with_array(volume.array + 1)), tmp_path / "other")
    studyless = slices_of(volume)
    for each in studyless:
        del each.StudyInstanceUID
    write_volume(volume, tmp_path / "ct.nrrd")
    for wrong, cause in (
        (other, "another scan"),
        (tmp_path / "ct.nrrd", "not DICOM"),
        (save(studyless, tmp_path / "bare"), "headers lack"),
    ):
        with pytest.raises(InputError, match=cause):
            export_dicom_seg(case, wrong, tmp_path / "seg.dcm")
    assert not (tmp_path / "seg.dcm").exists()
    with pytest.raises(ResultError, match="replace a slice"):
        export_dicom_seg(case, source, source / "003.dcm")
    with pytest.raises(ResultError, match="cannot be written"):
        export_dicom_seg(case, source, tmp_path / "gone" / "seg.dcm")
