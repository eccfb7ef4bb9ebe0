"""NIfTI, NRRD and MetaImage as users bring them."""

import gzip
import os
import re
import tempfile
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from lrsd.batch.finding import find_scans
from lrsd.errors import InputError
from lrsd.geometry.volume import Volume
from lrsd.io import itk_files
from lrsd.io.reading import read_labels, read_scan, write_volume
from lrsd.io.suffixes import looks_like_scan
from support.dicom import save, slices_of, write_series
from support.scans import (
    GRID,
    assert_same,
    error_in_the_body,
    phantom,
    phantom_labels,
    placed,
    ras_affine,
    reordered,
    save_nifti,
    turned,
)

CLEAN = phantom()
OBLIQUE = turned(GRID, Rotation.from_euler("xyz", (12, -20, 31), degrees=True))
SUFFIXES = [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"]


def written(volume, path, compress=False):
    sitk.WriteImage(volume if isinstance(volume, sitk.Image) else volume.to_sitk(), path, compress)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float32, np.float64])
def test_every_format_and_type_gives_the_same_scan(tmp_path, suffix, dtype):
    scan = read_scan(written(Volume(CLEAN.array.astype(dtype), OBLIQUE), tmp_path / f"ct{suffix}"))
    assert_same(scan.volume, Volume(CLEAN.array, OBLIQUE))
    assert scan.volume.array.dtype == np.int16
    assert scan.notes == ()


@pytest.mark.parametrize("name", ["CT.NII.GZ", "ct.Nii.gz", "CT.NII", "CT.NRRD", "CT.MHA", "CT.MHD", "CT.NHDR"])
def test_a_suffix_may_be_in_capitals(tmp_path, name):
    assert_same(read_scan(written(CLEAN, tmp_path / name.lower()).rename(tmp_path / name)).volume, CLEAN)


@pytest.mark.parametrize(
    ("made", "named"), [("a.nii", "b.nii.gz"), ("a.nii.gz", "b.nii"), ("a.nii.gz", "a.nii (1).gz")]
)
def test_a_nifti_file_may_be_packed_or_unpacked_under_its_old_name(tmp_path, made, named):
    assert_same(read_scan(written(CLEAN, tmp_path / made).rename(tmp_path / named)).volume, CLEAN)


def test_a_nifti_file_is_not_mixed_up_with_its_namesake(tmp_path):
    written(phantom(seed=1), tmp_path / "ct.nii")
    assert_same(read_scan(written(CLEAN, tmp_path / "ct.nii.gz")).volume, CLEAN)


def test_unsigned_values_with_an_intercept_give_the_same_scan(tmp_path):
    stored = ((CLEAN.array + 1024) * 2).astype(np.uint16)
    assert_same(read_scan(save_nifti(tmp_path / "ct.nii", stored, scl_slope=0.5, scl_inter=-1024)).volume, CLEAN)


def test_big_endian_and_version_2_nifti_give_the_same_scan(tmp_path):
    for kind in (nibabel.Nifti1Image, nibabel.Nifti2Image):
        image = kind(CLEAN.array.T, ras_affine(GRID), kind.header_class(endianness=">"), dtype=np.int16)
        nibabel.save(image, tmp_path / "ct.nii")
        assert_same(read_scan(tmp_path / "ct.nii").volume, CLEAN)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Pair, nibabel.Nifti2Pair])
@pytest.mark.parametrize("names", [("ct.hdr", "ct.img"), ("CT.HDR", "CT.IMG"), ("ct.hdr.gz", "ct.img.gz")])
def test_either_file_of_a_nifti_pair_gives_the_same_scan(tmp_path, kind, names):
    nibabel.save(kind(CLEAN.array.T, ras_affine(OBLIQUE)), tmp_path / names[0])
    for name in names:
        assert_same(read_scan(tmp_path / name).volume, Volume(CLEAN.array, OBLIQUE))


@pytest.mark.parametrize(("given", "gone"), [(".hdr", ".img"), (".img", ".hdr")])
def test_half_a_pair_is_refused_for_its_other_half(tmp_path, given, gone):
    path = written(CLEAN, tmp_path / "ct.hdr")
    assert_same(read_scan(path).volume, CLEAN)
    path.with_suffix(gone).unlink()
    with pytest.raises(InputError, match=f"lacks the {gone}"):
        read_scan(path.with_suffix(given))


@pytest.mark.parametrize("kind", [nibabel.AnalyzeImage, nibabel.Spm2AnalyzeImage])
def test_analyze_is_refused_for_its_orientation(tmp_path, kind):
    kind(CLEAN.array.T, ras_affine(GRID)).to_filename(tmp_path / "ct.hdr")
    for name in ("ct.hdr", "ct.img"):
        with pytest.raises(InputError, match="Analyze format, whose orientation is ambiguous"):
            read_scan(tmp_path / name)


@pytest.mark.parametrize("name", ["ct.mgz", "CT.MGH"])
@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_mgh_gives_the_same_scan(tmp_path, name, dtype):
    nibabel.save(nibabel.MGHImage(CLEAN.array.T.astype(dtype), ras_affine(OBLIQUE)), tmp_path / name.lower())
    path = (tmp_path / name.lower()).rename(tmp_path / name)
    assert_same(read_scan(path).volume, Volume(CLEAN.array, OBLIQUE))
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(InputError, match="truncated"):
        read_scan(path)


def test_mgh_without_an_orientation_is_refused(tmp_path):
    content = nibabel.MGHImage(CLEAN.array.T, ras_affine(GRID)).to_bytes()
    (tmp_path / "ct.mgh").write_bytes(content[:28] + bytes(2) + content[30:])
    with pytest.raises(InputError, match="no orientation"):
        read_scan(tmp_path / "ct.mgh")


@pytest.mark.parametrize("suffix", [".tar.gz", ".TGZ", ".tar", ".7z", ".rar", ".nrrd.gz", ".nii.bz2", ".mnc"])
def test_a_format_that_is_not_read_is_refused_by_name_and_counts_as_a_scan(tmp_path, suffix):
    path = tmp_path / f"Zzyzx{suffix}"
    path.write_bytes(b"content")
    assert looks_like_scan(path)
    with pytest.raises(InputError, match=rf"{suffix.lower()} .*(Unpack|Convert)") as refusal:
        read_scan(path)
    assert "Zzyzx" not in str(refusal.value)


def test_each_scan_has_one_path_that_looks_like_it(tmp_path):
    written(CLEAN, tmp_path / "pair.hdr")
    written(CLEAN, tmp_path / "meta.mhd")
    save(slices_of(CLEAN), tmp_path / "series", "{}.img")
    for name in ("lone.img", "notes.txt", "DICOMDIR", "a.seg.nrrd"):
        (tmp_path / name).write_text("x")
    found = [path.name for path in sorted(tmp_path.rglob("*.*")) if looks_like_scan(path)]
    assert found == ["lone.img", "meta.mhd", "pair.hdr"]
    assert [path.name for path in find_scans(tmp_path)] == [*found, "series"]


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("ct.mha", b"4 4.5 5", b"4 4.5 2,5", "decimal commas"),
        ("ct.mhd", b"-80.5", b"-80,5", "decimal commas"),
        ("ct.nrrd", b"kinds:", b'space units: "cm" "cm" "cm"\nkinds:', "another unit"),
    ],
)
def test_lengths_that_itk_would_misread_are_refused(tmp_path, name, old, new, cause):
    path = written(CLEAN, tmp_path / name)
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    with pytest.raises(InputError, match=cause):
        read_scan(path)


def test_padding_that_wrapped_round_in_an_unsigned_type_becomes_air(tmp_path):
    stored, expected = CLEAN.array + 1024, CLEAN.array.copy()
    stored[:, :3], expected[:, :3] = -2000, -1024
    path = save_nifti(tmp_path / "ct.nii", stored.astype(np.uint16), scl_slope=1, scl_inter=-1024)
    assert_same(read_scan(path).volume, CLEAN.with_array(expected))


def test_a_header_in_metres_is_read_in_millimetres(tmp_path):
    metres = replace(GRID, spacing=np.divide(GRID.spacing, 1000), origin=np.divide(GRID.origin, 1000))
    assert_same(read_scan(save_nifti(tmp_path / "ct.nii", CLEAN.array, metres, xyzt_units=1)).volume, CLEAN)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize(("axes", "flips"), [((0, 1, 2), (0,)), ((2, 0, 1), (1, 2)), ((1, 0, 2), (0, 1, 2))])
def test_any_axis_order_keeps_the_grid_of_the_file(tmp_path, suffix, axes, flips):
    stored = reordered(CLEAN, axes, flips)
    volume = read_scan(written(stored, tmp_path / f"ct{suffix}")).volume
    assert_same(volume, stored)
    np.testing.assert_allclose(volume.at(GRID.points()), CLEAN.array, atol=0.1)


@pytest.mark.parametrize(("qform_code", "sform_code"), [(1, 0), (0, 2), (1, 1), (1, 2), (2, 4)])
def test_of_two_nifti_transforms_the_one_that_slicer_shows_is_taken(tmp_path, qform_code, sform_code):
    image = nibabel.Nifti1Image(CLEAN.array.T, None)
    image.set_qform(ras_affine(GRID), qform_code)
    image.set_sform(ras_affine(OBLIQUE), sform_code)
    nibabel.save(image, tmp_path / "ct.nii")
    assert_same(read_scan(tmp_path / "ct.nii").volume, Volume.of(sitk.ReadImage(tmp_path / "ct.nii")))


def test_a_nifti_file_without_an_orientation_is_refused(tmp_path):
    nibabel.save(nibabel.Nifti1Image(CLEAN.array.T, None), tmp_path / "ct.nii")
    with pytest.raises(InputError, match="no orientation"):
        read_scan(tmp_path / "ct.nii")


@pytest.mark.parametrize("suffix", [".nii", ".nrrd"])
def test_rounded_direction_cosines_are_read_silently_and_can_be_written_again(tmp_path, capfd, suffix):
    rounded = replace(OBLIQUE, direction=tuple(np.round(OBLIQUE.direction, 3)), spacing=(4.000001, 4.5, 4.999999))
    path = tmp_path / f"ct{suffix}"
    scan = read_scan(
        save_nifti(path, CLEAN.array, rounded) if suffix == ".nii" else written(Volume(CLEAN.array, rounded), path)
    )
    write_volume(scan.volume, tmp_path / "again.nii")
    assert_same(Volume.of(sitk.ReadImage(tmp_path / "again.nii")), Volume(CLEAN.array, OBLIQUE), mm=0.3)
    assert scan.notes == ()
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0)])
def test_a_tilt_in_a_nifti_header_is_resampled_on_a_grid_that_a_note_names(tmp_path, axes):
    tilted = placed(CLEAN.array, GRID.steps + np.outer([1, 0, 0], [0, 1.5, 0]), np.add(GRID.origin, (0, -17, 0))).grid
    stored = reordered(phantom(tilted, noise=0), axes)
    scan = read_scan(save_nifti(tmp_path / "ct.nii", stored.array, stored.grid))
    assert error_in_the_body(scan.volume) < 6
    np.testing.assert_allclose(np.linalg.det(np.reshape(scan.volume.grid.direction, (3, 3))), 1)
    assert "regular grid of" in scan.notes[-1]


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_a_4d_file_is_read_with_one_frame_and_refused_with_more(tmp_path, suffix):
    one = sitk.JoinSeries([CLEAN.to_sitk()])
    assert_same(read_scan(written(one, tmp_path / f"one{suffix}")).volume, CLEAN)
    with pytest.raises(InputError, match="4-D"):
        read_scan(written(sitk.JoinSeries([CLEAN.to_sitk()] * 3), tmp_path / f"three{suffix}"))


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_a_slice_and_a_colour_volume_are_refused(tmp_path, suffix):
    for flat in (CLEAN.to_sitk()[:, :, 9], CLEAN.to_sitk()[:, :, 9:10]):
        with pytest.raises(InputError, match="2-D"):
            read_scan(written(flat, tmp_path / f"slice{suffix}"))
    colour = sitk.Compose([sitk.Cast(CLEAN.to_sitk(), sitk.sitkUInt8)] * 3)
    with pytest.raises(InputError, match="RGB"):
        read_scan(written(colour, tmp_path / f"colour{suffix}"))


def test_a_picture_is_refused_even_beside_a_series(tmp_path):
    write_series(CLEAN, tmp_path)
    with pytest.raises(InputError, match="PNG"):
        read_scan(written(sitk.Image(32, 32, sitk.sitkUInt8), tmp_path / "ct.png"))


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.99])
def test_a_truncated_or_empty_file_is_refused(tmp_path, suffix, compress, share):
    path = written(CLEAN, tmp_path / f"ct{suffix}", compress)
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(InputError, match="truncated" if share else "empty"):
        read_scan(path)


@pytest.mark.parametrize("suffix", [".mhd", ".nhdr"])
@pytest.mark.parametrize("compress", [False, True])
def test_a_header_whose_data_file_is_short_or_gone_is_refused(tmp_path, suffix, compress):
    path = written(CLEAN, tmp_path / f"ct{suffix}", compress)
    (data,) = set(tmp_path.iterdir()) - {path}
    for damage in (lambda: os.truncate(data, data.stat().st_size // 2), data.unlink):
        damage()
        with pytest.raises(InputError, match="data file"):
            read_scan(path)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_a_compressed_file_with_damage_in_its_middle_is_refused(tmp_path, suffix):
    path = written(CLEAN, tmp_path / f"ct{suffix}", compress=True)
    content = bytearray(path.read_bytes())
    content[-9000:-8000] = bytes(1000)
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_scan(path)


def test_damage_to_a_nifti_header_is_read_or_refused_but_never_crashes(tmp_path):
    content, rng, refused = written(CLEAN, tmp_path / "ct.nii").read_bytes(), np.random.default_rng(0), 0
    for _ in range(300):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(0, 348, 6)] = rng.choice([0, 127, 128, 255], 6)
        (tmp_path / "ct.nii.gz").write_bytes(gzip.compress(damaged, 0))
        try:
            assert np.isfinite(read_scan(tmp_path / "ct.nii.gz").volume.grid.corners).all()
        except InputError:
            refused += 1
    assert 0 < refused < 300


@pytest.mark.parametrize(
    ("field", "value"), [("scl_inter", np.inf), ("vox_offset", np.inf), ("datatype", 99), ("pixdim", -1.0)]
)
def test_an_impossible_field_in_a_nifti_header_is_refused(tmp_path, field, value):
    content = written(CLEAN, tmp_path / "ct.nii").read_bytes()
    header = nibabel.Nifti1Header(content[:348])
    header[field], header["sform_code"] = value, 0
    (tmp_path / "ct.nii").write_bytes(header.binaryblock + content[348:])
    with pytest.raises(InputError, match="damaged"):
        read_scan(tmp_path / "ct.nii")


def test_a_missing_path_is_refused(tmp_path):
    with pytest.raises(InputError, match="no file or folder"):
        read_scan(tmp_path / "gone.nii.gz")


@pytest.mark.parametrize("as_on_windows", [False, True])
@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_paths_and_the_temporary_folder_may_hold_any_letters(tmp_path, monkeypatch, suffix, as_on_windows):
    folder = tmp_path / "Données de 患者"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(itk_files, "_ASCII_ONLY", as_on_windows)
    names, set_name, write = [], sitk.ImageFileReader.SetFileName, sitk.WriteImage
    monkeypatch.setattr(sitk.ImageFileReader, "SetFileName", lambda r, name: (names.append(name), set_name(r, name)))
    monkeypatch.setattr(sitk, "WriteImage", lambda image, name, **o: (names.append(name), write(image, name, **o)))
    path = folder / f"肝脏 é{suffix}"
    write_volume(CLEAN, path)
    assert_same(read_scan(path).volume, CLEAN)
    assert list(folder.iterdir()) == [path]
    assert all(name.isascii() for name in names) == as_on_windows


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_a_volume_that_cannot_be_written_leaves_the_earlier_file(tmp_path, monkeypatch, suffix):
    path = written(CLEAN, tmp_path / f"ct{suffix}")
    write = sitk.WriteImage

    def write_half(image, name, **options):
        write(image, name, **options)
        os.truncate(name, 5000)

    monkeypatch.setattr(sitk, "WriteImage", write_half)
    with pytest.raises(OSError, match="could not be written"):
        write_volume(phantom(seed=1), path)
    assert_same(read_scan(path).volume, CLEAN)
    assert list(tmp_path.iterdir()) == [path]


def test_labels_stored_as_floats_are_whole_numbers_and_an_image_is_no_label_map(tmp_path):
    labels = phantom_labels()
    assert_same(read_labels(save_nifti(tmp_path / "a.nii", labels.array * np.float32(0.99999))), labels)
    for wrong in (CLEAN.array, labels.array / 3):
        with pytest.raises(InputError, match="no label map"):
            read_labels(save_nifti(tmp_path / "b.nii", wrong))


@pytest.mark.parametrize(
    ("suffix", "field"),
    [
        (".nrrd", "space directions"),
        (".nhdr", "space directions"),
        (".mha", "ElementSpacing"),
        (".mhd", "ElementSpacing"),
    ],
)
def test_a_header_without_spacing_is_refused(tmp_path, suffix, field):
    path = written(CLEAN, tmp_path / f"ct{suffix}")
    assert_same(read_scan(path).volume, CLEAN)
    path.write_bytes(re.sub(rb"(?m)^(space( \w+)?:|ElementSpacing).*\n", b"", path.read_bytes()))
    with pytest.raises(InputError, match=f'lacks "{field}"'):
        read_scan(path)
