"""The RT Structure Set, read back by Plastimatch, which is also SlicerRT's rasteriser, and by matplotlib."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from matplotlib.path import Path
from scipy.spatial.transform import Rotation

import lrsd
from lrsd.case.case import Case
from lrsd.case.edits import Edit
from lrsd.case.structures import Structure
from lrsd.errors import InputError, ResultError
from lrsd.geometry.regions import reframe, tight
from lrsd.geometry.volume import Volume
from lrsd.io.reading import read_labels, read_scan, write_volume
from support import phantoms
from support.commands import refusal, succeeds
from support.dicom import DECIMAL_COMMAS, IDENTIFIERS, dciodvfy_errors, enhanced, respell, save, slices_of
from support.scans import reordered, turned

GRID = replace(phantoms.GRID, shape=(28, 55, 75), spacing=(3.0, 3.1, 5.0))


@pytest.fixture(scope="module")
def fit():
    return phantoms.fit()


def hollow_case(source, fit):
    """A liver with a lesion, a hole with an island in it, and an island beside it."""
    case = Case.of(read_scan(source), [fit], "Case").with_lesion_decision(1, "accepted")
    grid = case.scan_grid
    case = phantoms.painted(case, phantoms.ball(grid, (18, 5, 0), 20), 0)
    return phantoms.painted(case, phantoms.ball(grid, (18, 5, 0), 8) | phantoms.ball(grid, (-70, -50, 10), 8), 1)


def filled(structure_set, number, grid):
    """How many of an ROI's contours lie around each voxel centre."""
    counts, centres = np.zeros(grid.shape, int), np.argwhere(np.ones(grid.shape[1:]))
    for contour in structure_set.ROIContourSequence[number].ContourSequence:
        indices = grid.indices(np.reshape(contour.ContourData, (contour.NumberOfContourPoints, 3)))
        np.testing.assert_allclose(indices[:, 0], round(indices[0, 0]), atol=1e-3)
        counts[round(indices[0, 0])] += Path(indices[:, 1:]).contains_points(centres).reshape(grid.shape[1:])
    return counts


@pytest.mark.parametrize("kind", ["axial", "feet first and oblique", "enhanced", "malformed"])
@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_structure_set_holds_each_structure_with_its_holes_and_islands(tmp_path, fit, kind):
    grid = turned(GRID, Rotation.from_euler("xz", (10, 20), degrees=True)) if "oblique" in kind else GRID
    slices = slices_of(reordered(phantoms.scan(grid).volume, (0, 1, 2), (0, 2) if "feet" in kind else ()))
    source = save([enhanced(slices)] if kind == "enhanced" else slices, tmp_path / "ct")
    if kind == "malformed":
        name = {"SpecificCharacterSet": b"ISO_IR 100", "ReferringPhysicianName": "Müller".encode("latin_1")}
        respell(source, PatientBirthDate=b"00000000", PatientSex=b"U", **name, **DECIMAL_COMMAS)
    case = hollow_case(source, fit)
    lrsd.export_rtstruct(case, source, tmp_path / "rt.dcm")

    read = pydicom.dcmread(tmp_path / "rt.dcm")
    assert [roi.ROIName for roi in read.StructureSetROISequence] == ["Liver", "Lesion 1"]
    for number, structure in enumerate(case.structures()):
        np.testing.assert_array_equal(filled(read, number, case.scan_grid), case.on_scan_grid(structure.region).array)
        assert tuple(read.ROIContourSequence[number].ROIDisplayColor) == structure.colour
    for keyword in ("PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert read[keyword].value == IDENTIFIERS[keyword]
    assert read.ReferringPhysicianName == ("Müller" if kind == "malformed" else "")
    (series,) = read.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence[0].RTReferencedSeriesSequence
    assert (series.SeriesInstanceUID, len(series.ContourImageSequence)) == (slices[0].SeriesInstanceUID, len(slices))
    for contour in read.ROIContourSequence[0].ContourSequence:
        (image,) = contour.ContourImageSequence
        if kind == "enhanced":
            own = slices[image.ReferencedFrameNumber - 1]
        else:
            (own,) = [each for each in slices if each.SOPInstanceUID == image.ReferencedSOPInstanceUID]
        depths = case.scan_grid.indices([own.ImagePositionPatient, contour.ContourData[:3]])[:, 0]
        assert depths[0] == pytest.approx(depths[1], abs=1e-3)
    assert dciodvfy_errors(tmp_path / "rt.dcm") == []


@pytest.mark.skipif(not shutil.which("plastimatch"), reason="plastimatch is not installed")
@pytest.mark.parametrize("rule", [[], ["--xor-contours"]], ids=["joining contours", "subtracting them"])
def test_plastimatch_reads_the_mask_back(tmp_path, fit, rule):
    source = save(slices_of(phantoms.scan(GRID).volume), tmp_path / "ct")
    case = hollow_case(source, fit)
    lrsd.write_result(case, tmp_path / "result")
    succeeds("rtstruct", tmp_path / "result", source, "-o", tmp_path / "rt.dcm")
    assert "--replace" in refusal("rtstruct", tmp_path / "result", source, "-o", tmp_path / "rt.dcm")

    command = ["plastimatch", "convert", "--input", tmp_path / "rt.dcm", "--fixed", tmp_path / "result/mask.nii.gz"]
    subprocess.run([*command, "--output-prefix", tmp_path / "read", *rule], check=True, capture_output=True)
    read, mask = reframe(read_labels(tmp_path / "read/Liver.mha"), GRID).array > 0, phantoms.whole(case) > 0
    assert 2 * (read & mask).sum() / (read.sum() + mask.sum()) >= 0.995


def test_names_are_made_fit_for_dicom_and_differ(tmp_path, fit):
    source = save(slices_of(phantoms.scan(GRID).volume), tmp_path / "ct")
    ball = tight(Volume(phantoms.ball(GRID, (0, 0, 55), 9), GRID))
    names = ["liver", "肝" * 40, "a\\b\n", " "]
    own = tuple(Structure(f"own{n}", "segment", name, (1, 2, 3), None, ball) for n, name in enumerate(names))
    case = Case.of(read_scan(source), [fit], "Case").with_edit(Edit("Add", {}, own))
    lrsd.export_rtstruct(case, source, tmp_path / "rt.dcm")
    rois = pydicom.dcmread(tmp_path / "rt.dcm").StructureSetROISequence
    assert [roi.ROIName for roi in rois] == ["Liver", "2 liver", "肝" * 21, "a b", "own3"]
    assert dciodvfy_errors(tmp_path / "rt.dcm") == []


def test_a_structure_set_is_refused_without_its_own_series_and_in_place_of_a_slice(tmp_path, fit):
    volume = phantoms.scan(GRID).volume
    source = save(slices_of(volume), tmp_path / "ct")
    case = Case.of(read_scan(source), [fit], "Case")
    write_volume(volume, tmp_path / "ct.nrrd")
    for wrong, cause in (
        (save(slices_of(volume.with_array(volume.array + 1)), tmp_path / "other"), "another scan"),
        (tmp_path / "ct.nrrd", "not DICOM"),
        (save(slices_of(volume, FrameOfReferenceUID=""), tmp_path / "bare"), "headers lack"),
    ):
        with pytest.raises(InputError, match=cause):
            lrsd.export_rtstruct(case, wrong, tmp_path / "rt.dcm")
    with pytest.raises(ResultError, match="mask is empty"):
        lrsd.export_rtstruct(phantoms.painted(case, True, 0), source, tmp_path / "rt.dcm")
    assert not (tmp_path / "rt.dcm").exists()
    with pytest.raises(ResultError, match="replace a slice"):
        lrsd.export_rtstruct(case, source, source / "003.dcm")
