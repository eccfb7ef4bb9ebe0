"""DICOM as archives export it."""

import gzip
import logging
import os
import shutil
import tempfile
import traceback
import zipfile
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.fileset import FileSet
from scipy.spatial.transform import Rotation

import lrsd
from lrsd.errors import InputError
from lrsd.geometry.volume import Volume
from lrsd.io import itk_files
from lrsd.io.naming import case_label
from lrsd.io.reading import read_scan
from lrsd.io.scan import check_gaps, fingerprint
from support.dicom import DECIMAL_COMMAS, compressed, enhanced, identifiers_in, respell, save, slices_of, write_series
from support.scans import GRID, assert_same, error_in_the_body, phantom, placed, reordered, turned

CLEAN, SECOND = phantom(), phantom(seed=1)


def assert_clean(path, expected=CLEAN, **options):
    scan = read_scan(path, **options)
    assert_same(scan.volume, expected)
    assert scan.notes == scan.gaps == ()


def test_a_folder_a_nested_folder_a_zip_and_one_file_give_the_same_scan(tmp_path):
    folder = write_series(CLEAN, tmp_path / "export" / "study" / "portal")
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "export")
    for path in (folder, tmp_path / "export", archive, folder / "007.dcm"):
        assert_clean(path)
    assert case_label(folder / "007.dcm") == "portal"


def test_a_case_is_not_labelled_with_the_patients_number(tmp_path, patient):
    assert lrsd.segment(write_series(patient.scan, tmp_path / "MRN7340021")).label.startswith("case-")


def test_names_numbers_copies_and_stray_files_do_not_matter(tmp_path):
    slices, rng = slices_of(CLEAN), np.random.default_rng(0)
    for each, number in zip(slices, rng.permutation(len(slices)), strict=True):
        each.InstanceNumber = int(number)
    save([slices[n] for n in rng.permutation(len(slices))], tmp_path, "IM{}")
    shutil.copy(tmp_path / "IM3", tmp_path / "IM3 - Copy")
    for name, content in {"README.txt": b"text", "empty": b"", "._IM1": rng.bytes(900), "x": b"\x08\0" * 99}.items():
        (tmp_path / name).write_bytes(content)
    assert_clean(tmp_path)


@pytest.mark.parametrize(("compressor", "syntax"), [("JPEG", uid.JPEGLosslessSV1), ("JPEG2000", uid.JPEG2000Lossless)])
def test_compressed_slices_give_the_same_scan_from_any_temporary_folder(tmp_path, monkeypatch, compressor, syntax):
    slices = slices_of(CLEAN.with_array(CLEAN.array - 1024), RescaleIntercept=0)
    slices = [compressed(each, compressor) for each in slices]
    assert slices[0].file_meta.TransferSyntaxUID == syntax
    folder = save(slices, tmp_path / "série 患者")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(itk_files, "_ASCII_ONLY", True)
    assert_clean(folder)


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_other_transfer_syntaxes_give_the_same_scan(tmp_path, syntax):
    slices = slices_of(CLEAN)
    for each in slices:
        if syntax.is_compressed:
            each.compress(syntax)
        each.file_meta.TransferSyntaxUID = syntax
    assert_clean(save(slices, tmp_path))


def test_files_without_a_preamble_are_read(tmp_path):
    for number, each in enumerate(slices_of(CLEAN)):
        del each.file_meta
        pydicom.dcmwrite(tmp_path / str(number), each, implicit_vr=True, little_endian=True)
    assert_clean(tmp_path)


@pytest.mark.parametrize("compressor", [None, "JPEG"])
def test_an_enhanced_multi_frame_file_gives_the_same_scan(tmp_path, compressor):
    slices = slices_of(CLEAN)
    slices[5] = slices_of(CLEAN.with_array(CLEAN.array + 24), RescaleIntercept=-1048)[5]
    save([enhanced([compressed(each, compressor) if compressor else each for each in slices[::-1]])], tmp_path)
    assert_clean(tmp_path)
    assert_clean(tmp_path / "000.dcm")


@pytest.mark.parametrize(
    ("axes", "flips"),
    [((0, 1, 2), (0,)), ((0, 1, 2), (1, 2)), ((0, 2, 1), (1,)), ((1, 0, 2), (0,))],
    ids=["feet first", "prone", "on the side", "coronal"],
)
def test_the_patients_position_does_not_move_a_voxel(tmp_path, axes, flips):
    volume = read_scan(write_series(reordered(CLEAN, axes, flips), tmp_path)).volume
    np.testing.assert_allclose(volume.at(GRID.points()), CLEAN.array, atol=0.1)
    assert fingerprint(volume) == fingerprint(CLEAN)


def test_an_oblique_series_with_rounded_positions_keeps_its_grid(tmp_path):
    oblique = Volume(CLEAN.array, turned(GRID, Rotation.from_euler("xz", (17, 9), degrees=True)))
    slices = slices_of(oblique)
    for each in slices:
        each.ImagePositionPatient = [round(value, 1) for value in each.ImagePositionPatient]
        each.ImageOrientationPatient = [round(value, 4) for value in each.ImageOrientationPatient]
    scan = read_scan(save(slices, tmp_path))
    assert_same(scan.volume, oblique, mm=0.2)
    assert scan.notes == ()


def test_geometry_comes_from_the_positions_and_not_from_the_thickness(tmp_path):
    assert_clean(write_series(CLEAN, tmp_path, SliceThickness=8, SpacingBetweenSlices=-2))


def test_a_high_padding_value_becomes_air(tmp_path):
    padded = CLEAN.array.copy()
    padded[:, :3] = 8000 - 1024
    slices = slices_of(CLEAN.with_array(padded))
    for each in slices:
        each.add_new("PixelPaddingValue", "SS", 8000)
    padded[:, :3] = -1024
    assert_clean(save(slices, tmp_path), CLEAN.with_array(padded))


def test_scouts_reports_structures_and_other_modalities_beside_the_ct_are_passed_over(tmp_path):
    slices = slices_of(CLEAN)
    in_series = {"SeriesInstanceUID": slices[0].SeriesInstanceUID}
    slices += slices_of(SECOND, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **in_series)
    slices += slices_of(reordered(SECOND, (1, 0, 2)), **in_series)[:1]
    slices += slices_of(SECOND, ImagePositionPatient=None, SOPClassUID=uid.SecondaryCaptureImageStorage)
    slices += slices_of(SECOND, ImagePositionPatient=[0, 0, 0], SeriesNumber=200)
    for modality in ("SR", "RTSTRUCT", "SEG", "PT"):
        slices += slices_of(SECOND, Modality=modality)[:6]
    assert_clean(save(slices, tmp_path))


def test_a_folder_without_a_ct_is_refused(tmp_path):
    for folder in (tmp_path, write_series(CLEAN, tmp_path / "mri", Modality="MR")):
        with pytest.raises(InputError, match="No CT series"):
            read_scan(folder)


def test_several_series_are_listed_and_one_can_be_chosen_by_number_or_by_file(tmp_path):
    write_series(CLEAN, tmp_path, SeriesNumber=4)
    save(slices_of(SECOND, SeriesNumber=7), tmp_path, "!{}")
    with pytest.raises(InputError, match=r"(?s)--series.*1: 24 axial slices, 5 mm apart.*series 4.*2: .*series 7"):
        read_scan(tmp_path)
    assert_clean(tmp_path, CLEAN, series=1)
    assert_clean(tmp_path, SECOND, series=2)
    assert_clean(tmp_path / "!3", SECOND)
    with pytest.raises(InputError, match="no series 3"):
        read_scan(tmp_path, series=3)


@pytest.mark.parametrize(
    ("tagged", "alternating", "shift_mm"),
    [(True, False, 0), (False, False, 0), (False, True, 0), (True, True, 2.5), (False, False, 2.5), (False, False, 50)],
)
def test_acquisitions_under_one_series_uid_are_never_interleaved(tmp_path, tagged, alternating, shift_mm):
    later = Volume(SECOND.array, replace(GRID, origin=tuple(np.add(GRID.origin, (0, 0, shift_mm)))))
    for phase, volume in enumerate([CLEAN, later]):
        slices = slices_of(volume, SeriesInstanceUID="2.25.1", AcquisitionNumber=phase if tagged else None)
        for n, each in enumerate(slices):
            each.InstanceNumber = 2 * n + phase if alternating else 100 * phase + n
        save(slices, tmp_path / str(phase))
    with pytest.raises(InputError, match="several CT series or acquisitions"):
        read_scan(tmp_path)
    assert_clean(tmp_path, CLEAN, series=1)
    assert_clean(tmp_path, later, series=2)


@pytest.mark.parametrize("block", [1, 8])
def test_acquisitions_that_follow_each_other_along_the_patient_are_one_scan(tmp_path, block):
    slices = slices_of(CLEAN)
    for n, each in enumerate(slices):
        each.AcquisitionNumber = n // block
    assert_clean(save(slices, tmp_path))


def test_a_dicomdir_stands_for_its_folder(tmp_path):
    disc = FileSet()
    for each in slices_of(CLEAN, StudyTime="0930", StudyID="1"):
        disc.add(each)
    disc.write(tmp_path)
    assert_clean(tmp_path / "DICOMDIR")
    assert_clean(tmp_path)
    assert_clean((tmp_path / "DICOMDIR").rename(tmp_path / "dicomdir."))


@pytest.mark.parametrize("name", ["{}.dcm.gz", "IM{}", "{}.img.gz"])
def test_gzipped_slices_give_the_same_scan(tmp_path, name):
    folder = save(slices_of(CLEAN), tmp_path / "ct", name)
    for path in folder.iterdir():
        path.write_bytes(gzip.compress(path.read_bytes(), 1))
    for path in (folder, folder / name.format(3), shutil.make_archive(folder, "zip", folder)):
        assert_clean(path)


def test_decimal_commas_give_the_same_scan(tmp_path):
    folder = respell(write_series(CLEAN, tmp_path), RescaleSlope=b"1,0E+00", **DECIMAL_COMMAS)
    assert b"4,5\\4,0" in (folder / "000.dcm").read_bytes()
    assert_clean(folder)


@pytest.mark.filterwarnings("ignore:Unknown encoding")
def test_malformed_numbers_and_text_that_the_geometry_does_not_need_cost_no_slice(tmp_path):
    fields = {"SeriesNumber": b"n/a", "InstanceNumber": b"1,5", "AcquisitionNumber": b"?", "PatientName": b"\xff\xfe"}
    assert_clean(respell(write_series(CLEAN, tmp_path), SpecificCharacterSet=b"UTF-9", Modality=b"ct", **fields))


@pytest.mark.parametrize("fields", [{"PixelSpacing": b"4,5,4,0"}, {"ImagePositionPatient": b""}])
def test_slices_without_a_usable_geometry_are_refused_as_such(tmp_path, fields):
    folder = respell(write_series(CLEAN, tmp_path), **fields)
    for path in (folder, folder / "003.dcm"):
        with pytest.raises(InputError, match="missing or is no valid number"):
            read_scan(path)


def test_an_mri_and_a_zipped_volume_file_are_refused_as_such(tmp_path):
    with pytest.raises(InputError, match="MRI, so their values are not Hounsfield units"):
        read_scan(write_series(CLEAN, tmp_path / "mri", Modality="MR"))
    with zipfile.ZipFile(tmp_path / "ct.zip", "w") as archive:
        archive.writestr("ct.nii.gz", b"x")
    with pytest.raises(InputError, match=r"holds a \.nii\.gz file"):
        read_scan(tmp_path / "ct.zip")


def scattered(volume, *keywords, **fields):
    """The slices, each with a series UID of its own, and with its own value for each of `keywords`."""
    slices = slices_of(volume, **fields)
    for number, each in enumerate(slices):
        for keyword in ("SeriesInstanceUID", *keywords):
            setattr(each, keyword, number if keyword == "SeriesNumber" else uid.generate_uid())
    return slices


@pytest.mark.parametrize("also", [(), ("StudyInstanceUID", "FrameOfReferenceUID"), ("SeriesNumber",)])
def test_a_series_uid_for_each_slice_gives_the_same_scan(tmp_path, also):
    slices = scattered(CLEAN, *also)
    assert_clean(save(slices, tmp_path / "flat"))
    assert_clean(tmp_path / "flat" / "004.dcm")
    for number, each in enumerate(slices):
        save([each], tmp_path / "nested" / str(number))
    assert_clean(tmp_path / "nested")


@pytest.mark.parametrize(
    "mark",
    [{"SeriesNumber": 3}, {"PatientID": "2"}, {"StudyInstanceUID": "2.25.2"}, {"SeriesDescription": "Late"}, {}],
    ids=lambda mark: next(iter(mark), "folder"),
)
def test_two_series_with_a_uid_for_each_slice_are_kept_apart(tmp_path, mark):
    save(scattered(CLEAN), tmp_path)
    save(scattered(SECOND, **mark), tmp_path if mark else tmp_path / "other", "b{}")
    with pytest.raises(InputError, match="Choose one"):
        read_scan(tmp_path)
    read = {fingerprint(read_scan(tmp_path, series=number).volume) for number in (1, 2)}
    assert read == {fingerprint(CLEAN), fingerprint(SECOND)}


@pytest.mark.parametrize(("shift_mm", "fields"), [(0, {}), (2.5, {}), (0, {"InstanceNumber": 1})])
def test_two_series_that_nothing_tells_apart_are_never_shuffled_together(tmp_path, shift_mm, fields):
    later = Volume(SECOND.array, replace(GRID, origin=tuple(np.add(GRID.origin, (0, 0, shift_mm)))))
    with pytest.raises(InputError, match="cannot be told apart"):
        read_scan(save(scattered(CLEAN, **fields) + scattered(later, **fields), tmp_path), series=1)


@pytest.mark.parametrize("uids", [{}, {"SeriesInstanceUID": "2.25.1", "SOPInstanceUID": "2.25.2"}])
@pytest.mark.parametrize("other", [{"PatientID": "MRN555"}, {"PatientName": "Other^One"}])
def test_two_patients_are_told_apart_without_an_identifier(tmp_path, other, uids):
    save(slices_of(CLEAN, **uids) + slices_of(SECOND, **other, **uids), tmp_path)
    with pytest.raises(InputError, match=r"(?s)1: patient 1 of 2, 24 axial.*2: patient 2 of 2, 24 axial") as refusal:
        read_scan(tmp_path)
    assert identifiers_in(str(refusal.value)) == []
    assert not any(value in str(refusal.value) for value in other.values())
    assert_clean(tmp_path / "030.dcm", SECOND)


def test_two_studies_of_one_patient_are_told_apart(tmp_path):
    save(slices_of(CLEAN) + slices_of(SECOND, StudyInstanceUID="2.25.2"), tmp_path)
    with pytest.raises(InputError, match=r"(?s)1: study 1 of 2, 24 axial.*2: study 2 of 2, 24 axial"):
        read_scan(tmp_path)


@pytest.mark.parametrize("degrees", [-20, 12])
def test_a_gantry_tilt_is_right_in_patient_space(tmp_path, degrees):
    leaning = turned(GRID, Rotation.from_euler("x", degrees, degrees=True))
    steps = np.vstack([GRID.steps[0], leaning.steps[1:]])
    tilted = placed(CLEAN.array, steps, GRID.corners.mean(axis=0) - (np.array(GRID.shape) - 1) / 2 @ steps).grid
    scan = read_scan(write_series(phantom(tilted, noise=0), tmp_path))
    assert error_in_the_body(scan.volume) < 6
    np.testing.assert_allclose(scan.volume.grid.direction, leaning.direction, atol=1e-5)
    assert "tilted" in scan.notes[0]
    assert " x ".join(map(str, scan.volume.grid.shape[::-1])) in scan.notes[1]


def test_a_changing_slice_distance_is_resampled_at_the_finer_one(tmp_path):
    fine = phantom(replace(GRID, shape=(47, 40, 48), spacing=(4.0, 4.5, 2.5)), noise=0)
    slices = slices_of(fine)
    scan = read_scan(save(slices[:20] + slices[20::2], tmp_path))
    assert scan.volume.grid == fine.grid
    np.testing.assert_array_equal(scan.volume.array[::2], fine.array[::2])
    assert scan.gaps == ()
    assert "distance between slices changes" in scan.notes[0]
    assert "4 x 4.5 x 2.5 mm" in scan.notes[1]


@pytest.mark.parametrize("lost", [[1], [10], [10, 11], [5, 7, 15]])
def test_a_short_gap_is_interpolated_in_its_place_and_reported(tmp_path, lost):
    scan = read_scan(save([each for n, each in enumerate(slices_of(CLEAN)) if n not in lost], tmp_path))
    kept = np.delete(range(24), lost)
    assert scan.volume.grid == GRID
    np.testing.assert_array_equal(scan.volume.array[kept], CLEAN.array[kept])
    expected = np.interp(lost, kept, CLEAN.array[kept, 20, 15])
    np.testing.assert_allclose(scan.volume.array[lost, 20, 15], expected, atol=0.51)
    assert "missing" in scan.notes[0]
    assert sum(end - start for start, end in scan.gaps) == pytest.approx(5 * len(lost))
    check_gaps(scan, GRID.corners)


def test_a_long_gap_is_refused_in_the_organ_or_at_its_end_and_only_there(tmp_path):
    slices = slices_of(CLEAN)
    scan = read_scan(save(slices[:14] + slices[17:], tmp_path))
    check_gaps(scan, GRID.points([[1, 0, 0], [11, 0, 0]]))
    for top in (13, 20):
        with pytest.raises(InputError, match="gap of 15 mm"):
            check_gaps(scan, GRID.points([[1, 0, 0], [top, 0, 0]]))


@pytest.mark.parametrize("compressor", [None, "JPEG", "JPEG2000"])
@pytest.mark.parametrize("share", [0.0, 0.1, 0.7])
def test_an_unreadable_slice_is_a_gap(tmp_path, compressor, share):
    save([compressed(each, compressor) if compressor else each for each in slices_of(CLEAN)], tmp_path)
    os.truncate(tmp_path / "010.dcm", int(share * (tmp_path / "010.dcm").stat().st_size))
    scan = read_scan(tmp_path)
    assert scan.volume.grid == GRID
    assert scan.gaps == ((47.5, 52.5),)


def test_a_slice_that_has_lost_its_intercept_is_a_gap(tmp_path):
    slices = slices_of(CLEAN)
    del slices[10].RescaleIntercept
    assert read_scan(save(slices, tmp_path)).gaps == ((47.5, 52.5),)


@pytest.mark.parametrize("keyword", ["SeriesNumber", "PatientID"])
def test_a_value_that_an_anonymiser_changed_from_slice_to_slice_splits_no_series(tmp_path, keyword):
    slices = slices_of(CLEAN)
    for number, each in enumerate(slices):
        setattr(each, keyword, str(number))
    assert_clean(save(slices, tmp_path))


def test_damage_to_a_slices_header_is_read_or_refused_but_never_crashes(tmp_path):
    path, rng = save(slices_of(CLEAN)[:7], tmp_path) / "003.dcm", np.random.default_rng(0)
    content, outcomes = path.read_bytes(), set()
    for _ in range(150):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(128, len(content) - CLEAN.array[0].nbytes, 2)] = rng.choice(list(b"\0\xff19e-."), 2)
        path.write_bytes(damaged)
        try:
            outcomes.add(bool(read_scan(tmp_path).notes))
        except InputError:
            outcomes.add("refused")
    assert outcomes >= {False, True}


def test_a_series_that_is_mostly_unreadable_is_refused(tmp_path):
    for path in sorted(write_series(CLEAN, tmp_path).iterdir())[3:]:
        os.truncate(path, 2000)
    with pytest.raises(InputError, match="21 of the 24"):
        read_scan(tmp_path)


def test_a_truncated_zip_is_refused(tmp_path):
    archive = shutil.make_archive(tmp_path / "ct", "zip", write_series(CLEAN, tmp_path / "series"))
    os.truncate(archive, 30000)
    with pytest.raises(InputError, match="truncated"):
        read_scan(archive)


def test_a_slice_that_fails_the_zips_checksum_is_a_gap(tmp_path):
    with zipfile.ZipFile(tmp_path / "ct.zip", "w") as archive:
        for path in sorted(write_series(CLEAN, tmp_path / "series").iterdir()):
            archive.write(path, path.name)
        archive.filelist[10].CRC ^= 1
    assert read_scan(tmp_path / "ct.zip").gaps == ((47.5, 52.5),)


@pytest.mark.parametrize(("field", "value"), [("flag_bits", 1), ("compress_type", 9)], ids=["password", "Deflate64"])
def test_a_zip_that_cannot_be_unpacked_here_is_refused_as_such(tmp_path, field, value):
    with zipfile.ZipFile(tmp_path / "ct.zip", "w") as archive:
        archive.writestr("1.dcm", b"x")
        setattr(archive.filelist[0], field, value)
    with pytest.raises(InputError, match="Unpack it"):
        read_scan(tmp_path / "ct.zip")


@pytest.mark.parametrize("name", ["../outside.dcm", "/outside.dcm", "a\\..\\..\\outside.dcm", "C:/outside.dcm"])
def test_a_zip_that_reaches_outside_its_folder_is_refused(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "ct.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), b"x")
    with pytest.raises(InputError, match="outside its own folder"):
        read_scan(tmp_path / "ct.zip")


def test_no_identifier_reaches_a_note_a_refusal_a_warning_or_a_log(tmp_path, caplog, capfd, recwarn):
    caplog.set_level(logging.DEBUG)
    slices = slices_of(CLEAN)
    write_series(SECOND, tmp_path / "b", SeriesNumber=3)
    for path in save(slices[:9] + slices[10:], tmp_path / "a", "Zzyzx{}").iterdir():
        # An invalid UID makes pydicom quote it.
        series = slices[0].SeriesInstanceUID.encode()
        path.write_bytes(path.read_bytes().replace(series, b"Zzyzx".ljust(len(series), b"x")))
    os.truncate(tmp_path / "a" / "Zzyzx3", 2000)
    said = [repr(read_scan(tmp_path / "a" / "Zzyzx1"))]
    with pytest.raises(InputError) as refusal:
        read_scan(tmp_path)
    said += [*traceback.format_exception(refusal.value), caplog.text, *capfd.readouterr(), *map(str, recwarn)]
    assert identifiers_in(" ".join(said)) == []


def test_a_real_series_is_read_as_gdcm_reads_it(shared_data, tmp_path):
    shutil.unpack_archive(shared_data / "dicom" / "CRLM-CT-1004.zip", tmp_path)
    names = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "CRLM-CT-1004"))
    expected = Volume.of(sitk.ReadImage(names))
    assert_clean(shared_data / "dicom" / "CRLM-CT-1004.zip", expected.with_array(expected.array.clip(-1024)))
