"""The report's page: its key images, its 3-D views, its tables and its reviewer. And a batch's table of lesions."""

import base64
import csv
import datetime
import io
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import lrsd
from lrsd.case.case import Case
from lrsd.case.edits import Edit, LesionOutline
from lrsd.errors import ResultError
from lrsd.export.batch_folder.sheet import summarise
from lrsd.export.html_report import html_report
from lrsd.export.key_images import key_image
from lrsd.export.three_d import three_d_views
from lrsd.geometry.regions import tight
from lrsd.geometry.volume import Volume
from lrsd.io.scan import Scan
from lrsd.tools.lesion_targets import mark_targets
from support import phantoms
from support.commands import refusal, succeeds
from support.liver_plans import divided
from support.scans import reordered, turned


@pytest.fixture(scope="module")
def case():
    accepted = phantoms.case().with_lesion_decision(1, "accepted").with_lesion_decision(2, "accepted")
    return accepted.with_edit(mark_targets(accepted, [2]))


class Drawing:
    def __init__(self, svg):
        self.root = ElementTree.fromstring(svg)
        self.size = np.array(self.root.get("viewBox").split()[2:], float)
        jpeg = base64.b64decode(self.root.find("image").get("href").partition(",")[2])
        self.pixels = np.array(Image.open(io.BytesIO(jpeg)), int)

    def at(self, place):
        column, row = (place / self.size * self.pixels.shape[1::-1]).astype(int)
        return self.pixels[row, column]

    def lines(self, name):
        path = self.root.find(f"path[@class='{name}']").get("d")
        return [np.array(line.split(), float).reshape(-1, 2) for line in path.split("M")[1:]]


@pytest.mark.parametrize("kind", ["plain", "other axes", "tilted"])
def test_a_key_image_shows_the_lesion_under_its_calipers_with_the_patients_right_on_the_left(kind):
    grid = (
        turned(phantoms.GRID, Rotation.from_euler("xz", (12, 20), degrees=True)) if kind == "tilted" else phantoms.GRID
    )
    volume = reordered(phantoms.scan(grid).volume, *(((2, 0, 1), (0, 2)) if kind == "other axes" else ((0, 1, 2), ())))
    case = Case.of(Scan(volume), [phantoms.fit(spacing=4.0)], "Case").with_lesion_decision(1, "accepted")
    lesion = case.lesion(1)
    drawing = Drawing(key_image(case, lesion))
    for name, length in (("long", lesion.diameter_mm), ("short", lesion.short_axis_mm)):
        ends = drawing.lines(name)[0]
        assert np.linalg.norm(ends[1] - ends[0]) == pytest.approx(length, abs=0.2)
        assert np.linalg.norm(drawing.lines("outline")[0] - ends[:, None], axis=-1).min(axis=1).max() < 1.5
    # The lesion lies in the organ's right half, so 40 mm to its right there is fat, and to its left organ.
    fat, dark, organ = (drawing.at(drawing.size / 2 + (x, 0)) for x in (-40, 0, 40))
    assert fat + 50 < dark < organ - 15


def test_the_three_d_views_show_each_lesion_where_its_number_points(case):
    (_, front), (_, feet) = three_d_views(case)
    for svg, down in ((front, -10), (feet, -15)):
        drawing = Drawing(svg)
        target, other = (line[0] for line in drawing.lines(""))
        np.testing.assert_allclose(target - other, (35, down), atol=3)
        assert drawing.at(other).argmax() == 1
        assert drawing.at(target).argmin() == 1
        assert drawing.at(drawing.size * 0.02).min() > 245
    assert three_d_views(phantoms.painted(case, True, 0)) == []


def test_the_page_has_a_row_and_a_key_image_for_each_of_many_lesions(case):
    places = [(x, y, z) for x in range(-24, 25, 8) for y in (-16, 0, 16) for z in (-20, 20)]
    points = phantoms.GRID.points()
    balls = [tight(Volume(phantoms.depth(points, place, 2.5) > 0, phantoms.GRID)) for place in places[:30]]
    many = case.with_edit(Edit("Add", {}, tuple(LesionOutline(n, 1, "accepted", b) for n, b in enumerate(balls, 3))))
    page = html_report(many, b"")
    assert re.findall(r'aria-label="Lesion (\d+)"', page) == re.findall(r"<td>Lesion (\d+)", page)
    assert page.count("<td>Lesion ") == 32
    assert "Lesion 2, target" in page and "Sum of the targets" in page and "without accepted lesions" in page


def test_the_page_has_the_liver_segments_as_estimates():
    page = html_report(divided(), b"")
    assert "Liver segments (estimate)" in page and "vessels and bile ducts are not known" in page
    assert "Other segments" not in page


def test_the_reviewer_is_named_only_if_given_and_for_as_long_as_the_approval_stands(case, tmp_path):
    lrsd.write_result(case, tmp_path)
    assert "is no date" in refusal("approve", tmp_path, "--date", "04/05/2026")
    succeeds("approve", tmp_path, "--reviewer", "Dr <b>Ø", "--date", "2026-05-04")
    assert "Approved by Dr &lt;b&gt;Ø on 2026-05-04." in (tmp_path / "report.html").read_text(encoding="utf-8")
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["reviewer"], report["review_date"]) == ("Dr <b>Ø", "2026-05-04")

    signed = lrsd.read_result(tmp_path)
    assert signed.with_status("approved") is signed
    edited = signed.with_threshold(33)
    assert "Ø" not in html_report(edited, b"") and edited.undo().corrections.review.reviewer == "Dr <b>Ø"
    assert edited.with_status("approved").corrections.review.date == ""
    assert edited.with_status("flagged", date="today").corrections.review.date == str(datetime.date.today())
    with pytest.raises(ResultError, match="approved or a flagged"):
        edited.with_status("unreviewed", reviewer="Somebody")


def test_a_label_cannot_break_out_of_the_printed_pages_footer(case):
    style = html_report(case.with_label('"; } </style><script>'), b"").partition("</style>")[0]
    (letters,) = re.findall(r'@bottom-left \{ content: "((?:\\[0-9a-f]{6})+)";', style)
    assert "".join(chr(int(code, 16)) for code in letters.split("\\")[1:]).startswith('"; } </style><script>. Not')


def test_a_batch_has_a_row_for_each_lesion_that_follows_every_edit(case, tmp_path):
    def rows():
        with (tmp_path / "lesions.csv").open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    lrsd.write_result(case.with_label("=1+1"), tmp_path / "one")
    summarise(tmp_path)
    assert [(row["case"], row["lesion"], row["target"]) for row in rows()] == [
        ("'=1+1", "1", "False"),
        ("'=1+1", "2", "True"),
    ]
    figures = [float(rows()[0][name]) for name in ("volume_ml", "diameter_mm", "x_lps")]
    lesion = case.lesion(1)
    assert figures == pytest.approx([lesion.volume_ml, lesion.diameter_mm, lesion.centre[0]], abs=1e-3)
    lrsd.update_result(tmp_path / "one", lambda found: found.with_lesion_decision(1, "rejected"))
    assert [row["lesion"] for row in rows()] == ["2"]


def test_the_page_says_that_the_default_method_is_more_than_the_papers(case):
    assert "default method adds learned classifiers" in html_report(case, b"")
