"""The DICOM SEG, read back with pydicom alone."""

from dataclasses import replace

import highdicom
import numpy as np
import pydicom
import pytest
from scipy.spatial.transform import Rotation

from lrsd.case.case import Case
from lrsd.case.edits import Edit
from lrsd.case.structures import Structure
from lrsd.errors import InputError, ResultError
from lrsd.export.dicom_seg import export_dicom_seg
from lrsd.geometry.regions import tight
from lrsd.geometry.volume import Volume
from lrsd.io.reading import read_scan, write_volume
from lrsd.io.scan import checked_scan
from lrsd.organs import LEFT_LUNG
from support import phantoms
from support.dicom import DECIMAL_COMMAS, IDENTIFIERS, dciodvfy_errors, enhanced, respell, save, slices_of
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
    if kind == "enhanced":
        slices[0].SliceThickness = None
    source = save([enhanced(slices)] if kind == "enhanced" else slices, tmp_path / "ct")
    case = Case.of(read_scan(source), [fit], "Case").with_lesion_decision(1, "accepted").with_status("approved")
    export_dicom_seg(case, source, source / "seg.dcm")

    seg = pydicom.dcmread(source / "seg.dcm")
    assert [segment.SegmentLabel for segment in seg.SegmentSequence] == ["Liver", "Lesion 1"]
    assert seg.SegmentSequence[1].SegmentedPropertyTypeCodeSequence[0].CodeMeaning == "Mass"
    assert_same_voxels(points_of(seg, 1), case.mask())
    assert_same_voxels(points_of(seg, 2), case.lesions()[0].region)
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == slices[0].SeriesInstanceUID
    for keyword in ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert seg[keyword].value == IDENTIFIERS[keyword]
    assert "approved" in seg.SeriesDescription
    assert dciodvfy_errors(source / "seg.dcm") == []


def test_each_structure_is_a_segment_with_its_colour_that_highdicom_reads(tmp_path, fit):
    source = save(slices_of(phantoms.scan(GRID).volume), tmp_path / "ct")
    case = Case.of(read_scan(source), [fit], "Case").with_lesion_decision(1, "accepted")
    beyond = tight(Volume(phantoms.ball(GRID, (0, 0, 55), 9), GRID))
    own = Structure("node", "segment", "Lymph\\node", (10, 200, 250), None, beyond)
    case = case.with_lesion_decision(2, "accepted").with_edit(Edit("Add", {}, (own,)))
    export_dicom_seg(case, source, tmp_path / "seg.dcm")

    seg = highdicom.seg.segread(tmp_path / "seg.dcm")
    assert [each.SegmentLabel for each in seg.SegmentSequence] == ["Liver", "Lesion 1", "Lesion 2", "Lymph node"]
    uids = [pydicom.dcmread(path).SOPInstanceUID for path in sorted(source.iterdir())]
    read = seg.get_pixels_by_source_instance(uids, assert_missing_frames_are_empty=True)
    for number, (structure, segment) in enumerate(zip(case.structures(), seg.SegmentSequence, strict=True)):
        np.testing.assert_array_equal(read[..., number], case.on_scan_grid(structure.region).array)
        colour = highdicom.color.CIELabColor.from_dicom_value(segment.RecommendedDisplayCIELabValue)
        np.testing.assert_allclose(colour.to_rgb(), structure.colour, atol=1)
    assert dciodvfy_errors(tmp_path / "seg.dcm") == []


@pytest.fixture(scope="module")
def export(fit):
    """Gives the SEG of a series whose headers were respelt, after checking its voxels."""
    volume = phantoms.scan(GRID).volume
    case = Case.of(checked_scan(volume), [fit], "Case")

    def exported(folder, **fields):
        export_dicom_seg(case, respell(save(slices_of(volume), folder / "ct"), **fields), folder / "seg.dcm")
        seg = pydicom.dcmread(folder / "seg.dcm")
        assert_same_voxels(points_of(seg, 1), case.mask())
        return seg

    return exported


@pytest.mark.parametrize(
    ("character_set", "name", "stored"),
    [
        (b"\\ISO 2022 IR 87", "Yamada^Tarou=山田^太郎", "Yamada^Tarou=山田^太郎".encode("iso2022_jp")),
        (b"ISO 2022 IR 13\\ISO 2022 IR 87", "ﾔﾏﾀﾞ^ﾀﾛｳ=山田", b"\xd4\xcf\xc0\xde^\xc0\xdb\xb3=\x1b$B;3ED\x1b(J"),
        (b"\\ISO 2022 IR 149", "Hong=홍^길동", b"Hong=\x1b$)C\xc8\xab^\x1b$)C\xb1\xe6\xb5\xbf"),
        (b"ISO 2022 IR 149", "홍길동", "홍길동".encode("euc_kr")),
        (b"GB18030", "王^小东", "王^小东".encode("gb18030")),
        (b"ISO_IR 100", "Müller^Jörg", "Müller^Jörg".encode("latin_1")),
    ],
    ids=["kanji", "katakana", "Korean", "Korean without escapes", "Chinese", "Latin"],
)
def test_a_seg_keeps_the_name_in_any_character_set(tmp_path, export, character_set, name, stored):
    seg = export(tmp_path, SpecificCharacterSet=character_set, PatientName=stored, ReferringPhysicianName=stored)
    assert seg.PatientName == seg.ReferringPhysicianName == name
    assert dciodvfy_errors(tmp_path / "seg.dcm") == []


@pytest.mark.parametrize("encoding", ["shift_jis", "euc_kr", "utf_8"])
def test_a_seg_keeps_the_bytes_of_a_name_whose_character_set_is_not_declared(tmp_path, export, encoding):
    stored = "山田^花子".encode(encoding)
    seg = export(tmp_path, PatientName=stored)
    assert seg.get_item("PatientName").value.rstrip() == stored
    assert "SpecificCharacterSet" not in seg


@pytest.mark.filterwarnings("ignore:Invalid value", "ignore:The value length")
@pytest.mark.parametrize(
    "malformed",
    [
        {"PatientBirthDate": b"00000000", "PatientSex": b"U", "PatientAge": b"unknown", "PatientWeight": b"n/a"},
        {"PatientBirthDate": b"19470231", "PatientSex": b"M\\F", "StudyTime": b"256199", "PatientSize": b"NaN"},
        {"StudyDate": b"ANON", "PatientIdentityRemoved": b"TRUE", "StudyDescription": b"x" * 80},
    ],
)
def test_a_seg_leaves_malformed_values_empty(tmp_path, export, malformed):
    seg = export(tmp_path, Manufacturer=b"Maker", AcquisitionDateTime=b"0", StationName=b"x" * 20, **malformed)
    assert [keyword for keyword in malformed if seg.get(keyword)] == []
    assert (seg.PatientName, seg.PatientID) == (IDENTIFIERS["PatientName"], IDENTIFIERS["PatientID"])
    assert dciodvfy_errors(tmp_path / "seg.dcm") == []


def test_a_seg_keeps_values_that_are_only_spelt_in_another_way(tmp_path, export):
    spellings = {"PatientBirthDate": b"1947.03.16", "StudyTime": b"09:30:05", "PatientSex": b"f"}
    seg = export(tmp_path, PatientWeight=b"72,5", **spellings, **DECIMAL_COMMAS)
    assert [seg.get(keyword) for keyword in (*spellings, "PatientWeight")] == ["19470316", "093005", "F", 72.5]
    assert dciodvfy_errors(tmp_path / "seg.dcm") == []


@pytest.mark.parametrize("thickness", [b"", b"0", b"8"])
def test_a_segs_frames_are_as_thick_as_the_slices_are_apart(tmp_path, export, thickness):
    seg = export(tmp_path, SliceThickness=thickness, SpacingBetweenSlices=b"-2")
    (measures,) = seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence
    assert measures.SliceThickness == measures.SpacingBetweenSlices == 5
    assert dciodvfy_errors(tmp_path / "seg.dcm") == []


def test_a_seg_refers_to_each_slice_under_the_series_uid_that_it_bears(tmp_path, export):
    seg = export(tmp_path, SeriesInstanceUID=lambda _: pydicom.uid.generate_uid().encode().ljust(64, b"\0"))
    sources = {each.SOPInstanceUID: each.SeriesInstanceUID for each in map(pydicom.dcmread, tmp_path.glob("ct/*"))}
    assert len(seg.ReferencedSeriesSequence) > 5
    for series in seg.ReferencedSeriesSequence:
        (instance,) = series.ReferencedInstanceSequence
        assert sources[instance.ReferencedSOPInstanceUID] == series.SeriesInstanceUID
    assert dciodvfy_errors(tmp_path / "seg.dcm") == []


def test_a_seg_holds_the_users_own_segments_under_their_names(tmp_path, fit):
    source = save(slices_of(phantoms.scan(GRID).volume), tmp_path / "ct")
    case = Case.of(read_scan(source), [fit], "Case")
    own = Structure("Segment_1", "segment", "Vène 肝\\2", (0, 0, 255), None, case.lesions()[0].region)
    export_dicom_seg(case.with_edit(Edit("Add", {}, (own,))), source, tmp_path / "seg.dcm")
    seg = pydicom.dcmread(tmp_path / "seg.dcm")
    assert (seg.SegmentSequence[1].SegmentLabel, seg.SegmentSequence[1].SegmentAlgorithmType) == ("Vène 肝 2", "MANUAL")
    assert_same_voxels(points_of(seg, 2), own.region)
    assert dciodvfy_errors(tmp_path / "seg.dcm") == []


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
