"""Writing under the rules of Windows."""

import os
import stat
import sys

import pytest

from lrsd.export.folder import export_stl, read_result, write_result
from lrsd.io.reading import write_volume
from lrsd.runtime import files
from lrsd.worker.mailbox import Mailbox
from support import phantoms, windows


def write_everything(folder):
    case = phantoms.case(grid=phantoms.COARSE, spacing=4.0)
    write_result(case, folder / "result")
    write_result(case.with_label("Second"), folder / "result", replace=True)
    write_volume(case.mask(), folder / "mask.nii.gz")
    export_stl(case, folder / "surface.stl")


@pytest.mark.parametrize("code", [windows.ACCESS_DENIED, windows.SHARING_VIOLATION])
def test_every_write_outlasts_a_virus_scanner(tmp_path, monkeypatch, code):
    windows.scan_for_viruses(monkeypatch, code)
    write_everything(tmp_path)
    assert read_result(tmp_path / "result").label == "Second"
    assert {path.name for path in tmp_path.iterdir()} == {"result", "mask.nii.gz", "surface.stl"}
    mailbox = Mailbox(tmp_path, "replies", int)
    mailbox.post(7)
    assert mailbox.take() == 7


@pytest.mark.parametrize(("code", "waits"), [(windows.SHARING_VIOLATION, True), (None, False)])
def test_a_lasting_refusal_is_raised_and_leaves_the_old_file(tmp_path, monkeypatch, code, waits):
    (path := tmp_path / "table.csv").write_text("old")
    tried, slept = windows.scan_for_viruses(monkeypatch, code, attempts=1000), []
    monkeypatch.setattr(files.time, "sleep", slept.append)
    with pytest.raises(PermissionError), files.replacing(path) as partial:
        partial.write_text("new")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
    assert (tried[partial] > 1) == waits and sum(slept) < 10


@pytest.mark.skipif(sys.platform == "win32", reason="the rule is modelled with POSIX modes")
def test_colleagues_can_open_every_file_in_a_shared_folder(tmp_path, monkeypatch):
    windows.inherit_rights(monkeypatch)
    tmp_path.chmod(0o755)
    before = os.umask(0o022)
    try:
        write_everything(tmp_path)
    finally:
        os.umask(before)
    assert [path.name for path in tmp_path.rglob("*") if not path.stat().st_mode & stat.S_IRGRP] == []
