"""A DICOM scan goes by a code, whatever its folder is called."""

import shutil
from copy import deepcopy

import pytest

from lrsd.io.key_file import read_key, write_key
from lrsd.io.naming import default_label, is_code
from support.dicom import save, slices_of
from support.scans import phantom

SLICES = slices_of(phantom())[:2]


@pytest.mark.parametrize("name", ["JohnSmith", "Müller", "Li", "7340021", "1.2.840.113619.2.55.3", "portal phase"])
def test_a_folder_its_zip_and_its_files_get_a_code_unless_names_are_kept(tmp_path, name):
    folder = save(SLICES, tmp_path / name)
    for path in (folder, folder / "001.dcm", shutil.make_archive(folder, "zip", folder)):
        assert is_code(default_label(path))
        assert default_label(path, keep_names=True) == name


def test_a_code_follows_the_pixels_and_not_the_name_so_no_list_of_identifiers_gives_it(tmp_path):
    first, renamed = save(SLICES, tmp_path / "a"), save(SLICES, tmp_path / "b")
    other = deepcopy(SLICES[0])
    other.add_new("PixelData", "OW", SLICES[0].PixelData[::-1])
    assert default_label(first) == default_label(renamed) != default_label(save([other], tmp_path / "c"))


def test_a_key_gains_rows_and_loses_none(tmp_path):
    key = tmp_path / "keys" / "key.csv"
    write_key(key, [("=1+1", tmp_path / "a")])
    write_key(key, [("=1+1", tmp_path / "a"), ("b", tmp_path / "Zoë, B")])
    assert read_key(key) == [["'=1+1", str(tmp_path / "a")], ["b", str(tmp_path / "Zoë, B")]]
