"""Input past a limit is refused before it can use up memory or time, and a scan within them is read leanly."""

import gzip
import json
import subprocess
import sys
import tracemalloc
import zipfile
from dataclasses import replace

import nibabel
import numpy as np
import pytest

from lrsd.errors import InputError
from lrsd.geometry.volume import Volume
from lrsd.io.dicom import files as dicom_files
from lrsd.io.reading import read_scan
from support.dicom import save, slices_of, write_series
from support.scans import GRID, phantom, ras_affine, save_nifti

CLEAN = phantom()

UNDER_A_CAP = """
import json, resource, sys, time
import nibabel, psutil, lrsd.io.dicom.reading
from lrsd.errors import InputError
from lrsd.io.reading import read_scan

resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 200_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (round(time.process_time()) + 5,) * 2)
for path in sys.argv[1:]:
    try:
        read_scan(path)
        print(json.dumps("read"))
    except InputError as error:
        print(json.dumps(str(error)))
"""


def nifti_claiming(shape):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    header.set_data_dtype(np.int16)
    header.set_sform(ras_affine(GRID))
    return gzip.compress(header.binaryblock + bytes(5000))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_oversized_input_is_refused_under_a_cap_on_memory_and_time(tmp_path):
    nrrd = b"NRRD0004\ntype: short\ndimension: %b\nencoding: raw\nendian: little\n\n...."
    files = {
        "huge.nii.gz": nifti_claiming((30000, 30000, 30000)),
        "long.nii.gz": nifti_claiming((512, 512, 300, 20)),
        "huge.nrrd": nrrd % b"3\nsizes: 2000 2000 2000",
        "channels.nrrd": nrrd % b"4\nsizes: 9000 100 100 100\nkinds: vector domain domain domain",
        "huge.mha": b"NDims = 3\nDimSize = 2000 2000 2000\nElementType = MET_SHORT\nElementDataFile = LOCAL\n....",
        "allowed.nii.gz": nifti_claiming((1000, 1000, 1000)),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    write_series(CLEAN, tmp_path / "huge", Rows=60000, Columns=60000)
    far = slices_of(CLEAN)
    far[-1].ImagePositionPatient[2] = 1e9
    save(far, tmp_path / "far")
    slice_bytes = (tmp_path / "far" / "000.dcm").read_bytes()
    for name, size in (("bomb.zip", 10**10), ("filler.zip", 4 * 10**9)):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("a.dcm", bytes(128) + b"DICM" + bytes(50_000_000))
            archive.writestr("b.dcm", slice_bytes[: slice_bytes.index(b"\x10\0\x10\0PN")] + bytes(50_000_000))
            archive.filelist[0].file_size = size
    write_series(CLEAN, tmp_path / "fine")

    expected = dict.fromkeys([*files, "huge", "far", "bomb.zip"], "too large")
    expected |= {"allowed.nii.gz": "not enough memory", "filler.zip": "No CT series", "fine": "read"}
    command = [sys.executable, "-c", UNDER_A_CAP, *expected]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    for (name, cause), said in zip(expected.items(), run.stdout.splitlines(), strict=True):
        assert cause in json.loads(said), name


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(dicom_files, "MAX_FILES", 20)
    with pytest.raises(InputError, match="too many files"):
        read_scan(write_series(CLEAN, tmp_path))


@pytest.mark.parametrize("kind", ["nifti with an intercept", "dicom with a gap and padding"])
def test_reading_holds_at_most_two_copies_of_a_scan(tmp_path, kind):
    array = CLEAN.array.repeat(4, axis=0).repeat(5, axis=1).repeat(5, axis=2)
    grid = replace(GRID, shape=array.shape, spacing=(1.0, 1.0, 1.0))
    array[:, :4] = -2000
    if kind.startswith("nifti"):
        path = save_nifti(tmp_path / "ct.nii", array + 1024, grid, scl_slope=1, scl_inter=-1024)
    else:
        slices = slices_of(Volume(array, grid))
        path = save(slices[:40] + slices[42:], tmp_path)
    read_scan(path)  # Imports are not counted.
    tracemalloc.start()
    try:
        scan = read_scan(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert scan.volume.array.nbytes == array.nbytes
    assert peak < 2.4 * array.nbytes
