import errno
import json
import os
import random
import shutil
import signal
import sys
import time
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from matplotlib.image import imread
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOGeometry import vtkSTLReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from lrsd.case.edits import Edit
from lrsd.case.structures import Structure
from lrsd.errors import ResultError
from lrsd.export import folder as result_folder
from lrsd.export.folder import (
    FILES,
    export_stl,
    is_result,
    read_result,
    update_result,
    write_html_report,
    write_result,
)
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.itk_files import write_image
from lrsd.io.reading import write_volume
from support import phantoms
from support.phantoms import COARSE, ball, same_mask, whole
from support.result_checks import contents, is_whole

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and resource limits")


@pytest.fixture(scope="module")
def first():
    return phantoms.case("leak", COARSE, spacing=4.0)


@pytest.fixture(scope="module")
def second(first):
    return first.with_points([phantoms.TIP]).with_lesion_decision(1, "accepted").with_status("approved")


@pytest.fixture(scope="module")
def written(first, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results") / "new" / "résultat 肝"
    write_result(first, folder)
    return folder


@pytest.fixture
def folder(written, tmp_path):
    return Path(shutil.copytree(written, tmp_path / "moved"))


@pytest.fixture
def no_drawing(written, monkeypatch):
    """The picture takes most of the time of writing a small result."""
    png = (written / "preview.png").read_bytes()
    monkeypatch.setattr(result_folder, "picture", lambda *_: png)


def read(path):
    return Volume.of(sitk.ReadImage(path))


def test_a_folder_holds_its_files_and_nothing_else(written):
    assert sorted(contents(written)) == sorted(FILES)
    assert list(written.parent.iterdir()) == [written]
    assert is_result(written)
    assert not is_result(written.parent)


@pytest.mark.parametrize("direction", [(0, 0, -1, 1, 0, 0, 0, 1, 0), (0.8, -0.6, 0, 0.6, 0.8, 0, 0, 0, 1)])
def test_volumes_and_surfaces_lie_where_the_scan_does(direction, tmp_path, no_drawing):
    grid = Grid((50, 60, 70), (2.5, 3.0, 3.5), (0, 0, 0), direction)
    grid = replace(grid, origin=tuple(-grid.points((25, 30, 35))))
    case = phantoms.case(grid=grid, spacing=3.0)
    write_result(case, tmp_path)
    for name, volume in (("mask", case.mask()), ("lesions", case.lesion_labels()), ("lesion-map", case.lesion_map())):
        found = read(tmp_path / f"{name}.nii.gz")
        assert found.grid.corners == pytest.approx(grid.corners, abs=1e-3)
        assert np.array_equal(found.array, case.on_scan_grid(volume).array)
    for reader, name in ((vtkXMLPolyDataReader(), "surface.vtp"), (vtkSTLReader(), "surface.stl")):
        reader.SetFileName(str(tmp_path / name))
        reader.Update()
        vertices = vtk_to_numpy(reader.GetOutput().GetPoints().GetData())
        faces = vtk_to_numpy(reader.GetOutput().GetPolys().GetConnectivityArray()).reshape(-1, 3)
        assert np.abs(phantoms.depth(vertices)).mean() < 0.4
        assert np.linalg.det(vertices[faces]).sum() / 6000 == pytest.approx(case.measurements()[0].volume_ml, rel=0.01)


def test_slicer_reads_the_segments_with_their_terminology_and_status(second, tmp_path, no_drawing):
    import slicer

    own = Structure("Segment_1", "segment", "Vène 肝 50%25", (0, 0, 255), None, second.lesions()[0].region)
    write_result(second.with_edit(Edit("Add", {}, (own,))).with_status("approved"), tmp_path)
    scene = slicer.vtkMRMLScene()
    node = scene.AddNode(slicer.vtkMRMLSegmentationNode())
    reader = scene.AddNode(slicer.vtkMRMLSegmentationStorageNode())
    reader.SetFileName(str(tmp_path / "segmentation.seg.nrrd"))
    assert reader.ReadData(node)
    segments = [node.GetSegmentation().GetNthSegment(number) for number in range(4)]
    assert [segment.GetName() for segment in segments] == ["Liver", "Lesion 1", own.name, "Lesion candidates"]
    assert "SCT^10200004^Liver" in segments[0].GetTerminology()
    assert "SCT^4147007^Mass" in segments[1].GetTerminology()
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    assert logic.GetSegmentStatus(segments[0]) == logic.Completed
    centre = node.GetSegmentCenterRAS("lesion-1")
    assert np.multiply(centre, (-1, -1, 1)) == pytest.approx(phantoms.DARK[0], abs=4)


def test_the_verdict_shows_in_the_report_the_page_and_the_preview(written):
    figures = json.loads((written / "report.json").read_bytes())
    assert (figures["verdict"], figures["reasons"]) == ("doubtful", ["The border is unclear."])
    assert "The border is unclear." in (written / "report.html").read_text()
    amber = np.abs(imread(written / "preview.png")[:100, :, :3] * 255 - (255, 176, 32)).max(axis=-1) < 2
    assert amber.sum() > 200


def test_a_moved_folder_goes_on_as_the_case_in_memory_does(first, folder, no_drawing):
    points = [phantoms.TIP, (0, 48, 0)]
    for point in points:
        update_result(folder, lambda case, point=point: case.with_points([*case.points, point]))
    assert same_mask(read_result(folder), first.with_points(points))
    assert is_whole(folder)


def test_an_earlier_result_or_a_file_of_the_same_name_is_not_replaced_unasked(second, folder, tmp_path):
    (tmp_path / "mask.nii.gz").write_text("mine")
    before = contents(tmp_path)
    for target, message in (
        (folder, "already holds a result"),
        (tmp_path, "already holds mask.nii.gz"),
        (tmp_path / "mask.nii.gz" / "below", "is a file"),
    ):
        with pytest.raises(ResultError, match=message):
            write_result(second, target)
    assert contents(tmp_path) == before


def test_replacing_a_result_leaves_the_users_files_and_keeps_what_they_edited(second, folder, no_drawing):
    for name in ("notes.txt", "segmentation.seg.nrrd", "segmentation.edited-1.seg.nrrd"):
        (folder / name).write_text(name)
    (kept,) = write_result(second, folder, replace=True)
    assert (kept.name, kept.read_text()) == ("segmentation.edited-2.seg.nrrd", "segmentation.seg.nrrd")
    assert (folder / "notes.txt").read_text() == "notes.txt"
    assert read_result(folder).status == "approved"


def test_a_mask_edited_by_hand_becomes_paint_that_later_points_respect(first, folder, no_drawing):
    stroke = ball(COARSE, (0, 42, 0), 10)
    write_volume(Volume((whole(first) | stroke).astype(np.float32), COARSE), folder / "mask.nii.gz")
    update_result(folder, lambda case: case.with_points([(22, 28, 0)]))
    assert read(folder / "mask.nii.gz").array[stroke & (whole(first) == 0)].all()
    assert (folder / "mask.edited-1.nii.gz").exists()


def test_edits_to_the_segmentation_and_to_the_mask_are_both_taken_in(second, tmp_path, no_drawing):
    write_result(second, tmp_path)

    def paint(grid, layers):
        layers[ball(grid, (0, -38, 0), 8), 0] = 0
        layers[ball(grid, (-20, 17, 0), 6)] = 0, 1

    edit_segmentation(tmp_path, paint)
    write_volume(Volume(whole(second) | ball(COARSE, (0, 42, 0), 8), COARSE), tmp_path / "mask.nii.gz")

    case = read_result(tmp_path)
    assert case.mask().at(np.array([(2, -38, 2), (2, 46, 2), (-18, 18, 2)])).tolist() == [0, 1, 1]
    assert case.lesions()[0].volume_ml > second.lesions()[0].volume_ml
    assert case.status == "unreviewed"


def edit_segmentation(folder, change=lambda grid, layers: None, **fields):
    """Save it again with other voxels or header fields. A field of None goes."""
    path = folder / "segmentation.seg.nrrd"
    image = sitk.ReadImage(path)
    layers = sitk.GetArrayFromImage(image)
    change(Grid.of(image), layers)
    edited = sitk.GetImageFromArray(layers, isVector=True)
    edited.CopyInformation(image)
    header = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if "Segment" in key} | fields
    write_image(edited, path, {key: value for key, value in header.items() if value is not None})
    return read_result(folder)


def test_segments_are_known_by_id_and_a_missing_lesion_is_rejected(second, tmp_path, no_drawing):
    write_result(second, tmp_path)

    def halve(grid, layers):
        layers[grid.points()[..., 2] > 0, 1] = 0

    case = edit_segmentation(tmp_path, halve, Segment0_Name="Leber", Segment1_Name="Metastasis")
    assert case.lesions()[0].decision == "accepted"
    assert case.lesions()[0].volume_ml == pytest.approx(second.lesions()[0].volume_ml / 2, rel=0.2)
    case = edit_segmentation(tmp_path, Segment1_ID="Segment_7")
    assert (case.lesions()[0].decision, case.status) == ("rejected", "unreviewed")


@pytest.mark.parametrize(("value", "x"), [(1, 25), (2, -25)])
def test_a_lung_painted_over_the_other_on_a_layer_of_its_own_wins(value, x, tmp_path, no_drawing):
    pair = phantoms.pair()
    write_result(pair, tmp_path)

    def paint(grid, layers):
        layers[layers[..., 0] == 2] = 0, 2
        layers[ball(grid, (x, 0, 0), 8), value - 1] = value

    case = edit_segmentation(tmp_path, paint, Segment1_Layer="1")
    assert same_mask(case, phantoms.painted(pair, ball(pair.scan_grid, (x, 0, 0), 8), value))


def test_a_status_set_in_the_segmentation_file_is_taken_in(folder):
    assert edit_segmentation(folder, Segment0_Tags="Segmentation.Status:completed|").status == "approved"
    assert edit_segmentation(folder, Segment0_Tags="Segmentation.Status:flagged|").status == "flagged"
    assert edit_segmentation(folder, Segment0_Tags=None).status == "unreviewed"


def test_a_writer_whose_draft_another_swept_away_is_told_so(first, second, folder, no_drawing, monkeypatch):
    def overtaken(case, draft):
        monkeypatch.setattr(result_folder, "_write_files", write_files)
        write_result(second, folder, replace=True)
        write_files(case, draft)

    write_files = result_folder._write_files
    monkeypatch.setattr(result_folder, "_write_files", overtaken)
    with pytest.raises(ResultError, match="Another program began to write"):
        write_result(first, folder, replace=True)
    assert read_result(folder).status == "approved"


def test_a_lost_report_changes_nothing(second, tmp_path, no_drawing):
    write_result(second, tmp_path)
    (tmp_path / "report.json").write_text("[")
    assert read_result(tmp_path).status == "approved"


@pytest.mark.parametrize(
    "other", [b"not an image", Volume(np.ones((5, 5, 5), np.uint8), Grid((5, 5, 5), (1, 1, 1), (0, 0, 0)))]
)
def test_a_mask_that_cannot_be_an_edit_is_refused(folder, other):
    path = folder / "mask.nii.gz"
    path.write_bytes(other) if isinstance(other, bytes) else write_volume(other, path)
    with pytest.raises(ResultError, match="cannot be taken as an edit"):
        read_result(folder)


def test_of_two_programs_that_correct_one_folder_the_slower_is_refused(second, folder, no_drawing):
    def meanwhile(case):
        write_result(second, folder, replace=True)
        return case.with_threshold(30)

    with pytest.raises(ResultError, match="Another program changed"):
        update_result(folder, meanwhile)
    assert read_result(folder).status == "approved"


def test_a_label_stays_text(first, tmp_path):
    label = '=1+1 </title><script>x</script><b>"$\\frac$" & 肝'
    write_html_report(first.with_label(label + "\udcff"), tmp_path / "page.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert label + "?" in texts
    assert not {"script", "b"} & set(tags)
    assert first.fits[0].organ.extent in texts


def test_an_export_to_a_missing_folder_is_a_refusal(first, tmp_path):
    with pytest.raises(ResultError, match="cannot be written"):
        export_stl(first, tmp_path / "absent" / "liver.stl")


@posix_only
@pytest.mark.parametrize("room", [100, 3_000, 50_000, 400_000])
def test_a_full_disk_leaves_the_earlier_result_and_no_new_one(second, folder, room, no_drawing):
    import resource

    before, limits = contents(folder.parent), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        for target in (folder, folder.parent / "new"):
            with pytest.raises(ResultError, match="free space"):
                write_result(second, target, replace=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(folder.parent) == before


def test_a_file_that_a_viewer_holds_stops_the_writing_before_anything_moves(second, folder, monkeypatch, no_drawing):
    before, open_path = contents(folder), Path.open

    def held(path, mode="r", *arguments, **options):
        if path == folder / "preview.png" and mode != "rb":
            raise PermissionError(errno.EACCES, "The file is used by another process")
        return open_path(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", held)
    with pytest.raises(ResultError, match="close programs"):
        write_result(second, folder, replace=True)
    assert contents(folder) == before


@pytest.mark.parametrize("moves", [0, 4, len(FILES) - 1])
@pytest.mark.parametrize("end", [KeyboardInterrupt, SystemExit], ids=["Ctrl-C", "death"])
def test_a_stop_between_two_files_moves_ends_in_the_new_result(second, folder, moves, end, monkeypatch, no_drawing):
    calls, move = iter(range(100)), Path.replace

    def stopping(source, target):
        if target.parent == folder and source.is_file() and next(calls) == moves:
            raise end
        return move(source, target)

    monkeypatch.setattr(Path, "replace", stopping)
    with pytest.raises(end):
        write_result(second, folder, replace=True)
    assert (folder / "report.json").exists() == (end is KeyboardInterrupt)
    assert is_result(folder)
    assert read_result(folder).corrections.paint == ()
    assert same_mask(read_result(folder), second)
    assert is_whole(folder)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_kills_at_random_moments_leave_a_whole_result_and_the_next_run_clears_up(first, second, folder, no_drawing):
    started = time.perf_counter()
    write_result(second, folder, replace=True)
    duration, rng, new = time.perf_counter() - started, random.Random(0), folder.parent / "new"
    for _ in range(12):
        if not (child := os.fork()):
            try:
                # A forked child has none of ITK's pooled threads.
                sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
                while True:
                    write_result(rng.choice([first, second]), rng.choice([folder, new]), replace=True)
            finally:
                os._exit(1)
        time.sleep(rng.uniform(0, 3 * duration))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        assert is_whole(folder)
        assert not new.exists() or is_whole(new)
    for target in (folder, new):
        write_result(first, target, replace=True)
    assert sorted(contents(folder.parent)) == sorted(f"{name}/{file}" for name in ("moved", "new") for file in FILES)
