import io
import os
import random
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from lrsd.case.case import Case
from lrsd.case.state import load_case, load_edits, save_case, save_edits
from lrsd.errors import OrganNotFoundError, ResultError
from lrsd.export.report import report
from lrsd.geometry.regions import reframe
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.scan import Scan
from lrsd.pipeline.fit import Verdict
from support import damage, phantoms
from support.phantoms import BRIGHT, DARK, GRID, UNNOTICED, ball, painted, same_mask, whole

FUZZ_ROUNDS = int(os.environ.get("LRSD_FUZZ_ROUNDS", "1500")) // 10


@pytest.fixture(scope="module")
def plain():
    return phantoms.case()


def ball_ml(radius):
    return 4 / 3 * np.pi * radius**3 / 1000


def voxels(case, lesion):
    return case.on_scan_grid(lesion.region).array


def with_logits(change):
    fit = phantoms.fit()
    logits = fit.logits.with_array(change(fit.logits.array, fit.logits.grid).astype(np.float32))
    return replace(fit, logits=logits)


def test_the_mask_and_its_figures_are_those_of_the_organ(plain):
    (liver,) = plain.measurements()
    assert np.mean(whole(plain) != phantoms.truth().array) < 0.001
    assert liver.volume_ml == pytest.approx(ball_ml(1) * phantoms.RADII.prod(), rel=0.01)
    assert liver.mean_hu == pytest.approx(phantoms.scan().volume.array[whole(plain) > 0].mean())


def test_specks_and_cavities_do_not_reach_the_mask(plain):
    def perturb(logits, grid):
        return np.where(ball(grid, (70, 50, 0), 5) | ball(grid, (0, 0, 0), 6), -logits, logits)

    assert same_mask(Case.of(phantoms.scan(), [with_logits(perturb)], ""), plain)


def test_an_organ_that_the_scans_edge_cuts_in_two_keeps_both_pieces():
    top = phantoms.scan().volume.cropped((slice(28, 56), slice(0, 110), slice(0, 150)))
    cleft = with_logits(lambda logits, grid: np.minimum(logits, np.abs(grid.points()[..., 0] - 20) - 4))
    assert ndimage.label(Case.of(Scan(top), [cleft], "").mask().array)[1] == 2


def test_logits_without_an_organ_give_no_mask():
    with pytest.raises(OrganNotFoundError):
        Case.of(phantoms.scan(), [with_logits(lambda logits, _: -np.abs(logits) - 1)], "")


def test_two_organs_part_where_their_logits_are_equal():
    mask = phantoms.pair().mask()
    x = mask.grid.points()[..., 0]
    assert x[mask.array == 1].max() < 0 < x[mask.array == 2].min()
    assert mask.at(np.array([[-2.0, 0, 0], [2.5, 0, 0]])).tolist() == [1, 2]


def test_the_verdict_on_two_organs_is_that_on_the_worse():
    pair = phantoms.pair()
    fits = pair.fits[0], replace(pair.fits[1], verdict=Verdict("doubtful", ("It is small.",), incomplete=True))
    verdict = replace(pair, automatic=replace(pair.automatic, fits=fits)).verdict
    assert verdict == Verdict("doubtful", ("Left lung: It is small.",), incomplete=True)


def test_candidates_are_measured_on_the_original_scan(plain):
    assert [lesion.appearance for lesion in plain.lesions()] == ["darker", "brighter"]
    for lesion, (centre, radius, hu) in zip(plain.lesions(), (DARK, BRIGHT), strict=True):
        assert lesion.volume_ml == pytest.approx(ball_ml(radius), rel=0.08)
        assert lesion.diameter_mm == pytest.approx(2 * radius, abs=1)
        assert lesion.mean_hu == pytest.approx(hu, abs=2)
        assert lesion.centre == pytest.approx(centre, abs=1.5)


def test_the_diameter_is_axial_on_a_scan_stored_as_sagittal_slices(plain):
    sagittal = Grid((150, 56, 110), (1.5, 2.5, 1.5), GRID.origin, (0, 0, 1, 1, 0, 0, 0, 1, 0))
    case = phantoms.case(grid=sagittal)
    rod = Volume(ball(GRID, (0, 0, 0), np.array([10, 4, 25])), GRID)
    assert case.with_lesion_painted(1, rod).lesions()[0].diameter_mm == pytest.approx(20, abs=1.5)


def test_the_map_is_signed_and_the_corrected_image_is_healthy(plain):
    places = np.array([DARK[0], BRIGHT[0], (10, -10, -15), (0, 60, 0)])
    assert plain.lesion_map().at(places) == pytest.approx([-65, 40, 0, 0], abs=6)
    inside = ball(plain.ct.grid, DARK[0], 8)
    assert plain.corrected_image().array[inside].mean() == pytest.approx(phantoms.ORGAN_HU, abs=2)
    rim = np.abs(phantoms.depth(plain.ct.grid.points())) < 2
    assert np.abs(plain.lesion_map().array[rim]).mean() < 4


def test_the_map_is_zero_in_healthy_tissue_and_marks_the_lesion_that_the_predictor_missed(plain):
    sparse, points = plain.lesion_map().array, plain.ct.grid.points()
    lesions = np.max([phantoms.depth(points, centre, radius) for centre, radius, _ in (DARK, BRIGHT, UNNOTICED)], 0)
    assert not sparse[lesions < -4].any()
    assert np.mean(sparse[ball(plain.ct.grid, UNNOTICED[0], 5)] < 0) > 0.9


def test_a_higher_threshold_gives_a_sparser_map_and_the_same_candidates(plain):
    counts = [np.count_nonzero(plain.with_threshold(hu).lesion_map().array) for hu in (0, 15, 60, 5000)]
    assert counts[0] > counts[1] > counts[2] > counts[3] == 0
    assert np.array_equal(plain.with_threshold(5000).lesion_labels().array, plain.lesion_labels().array)


def test_a_candidate_outside_the_border_is_listed_and_accepting_it_grows_the_organ():
    fit = phantoms.fit()
    mass = phantoms.candidate(fit.logits.grid, *phantoms.NEIGHBOUR, 150, beyond_border=True)
    case = Case.of(phantoms.scan(), [replace(fit, candidates=(*fit.candidates, mass))], "")
    outside = case.lesions()[0]
    assert (outside.is_outside, outside.confidence) == (True, 0.75)
    assert outside.volume_ml == pytest.approx(ball_ml(phantoms.NEIGHBOUR[1]), rel=0.05)
    accepted = case.with_lesion_decision(1, "accepted")
    gained = accepted.measurements()[0].volume_ml - case.measurements()[0].volume_ml
    assert gained == pytest.approx(outside.outside_ml) and gained > 20
    assert (accepted.lesions()[0].outside_ml, accepted.lesions()[0].confidence) == (0, 0.75)


def test_a_candidate_keeps_its_number_when_a_larger_one_is_erased(plain):
    assert [lesion.id for lesion in painted(plain, ball(GRID, DARK[0], 16), 0).lesions()] == [2]


def test_decided_lesions_keep_their_numbers_and_voxels(plain):
    decided = plain.with_lesion_decision(2, "accepted").with_lesion_decision(1, "rejected")
    later = decided.with_threshold(500).with_points([(15, -22, 10)]).with_fits(phantoms.scan(), [phantoms.fit("lobe")])
    assert [(lesion.id, lesion.decision) for lesion in later.lesions()] == [(1, "rejected"), (2, "accepted")]
    assert np.array_equal(voxels(later, later.lesions()[1]), voxels(plain, plain.lesions()[1]))
    assert whole(later)[voxels(plain, plain.lesions()[1])].all()
    assert np.unique(later.lesion_labels().array).tolist() == [0, 2]


def test_only_accepted_lesions_count_as_burden(plain):
    (liver,) = plain.with_lesion_decision(1, "accepted").measurements()
    assert (liver.lesion_count, liver.candidate_count) == (1, 1)
    assert liver.burden_percent == pytest.approx(100 * 12**3 / phantoms.RADII.prod(), rel=0.05)
    assert plain.measurements()[0].burden_percent == 0


def test_a_lesion_that_was_outlined_smaller_does_not_return_as_a_rind(plain):
    case = plain.with_lesion_painted(1, Volume(ball(GRID, DARK[0], DARK[1] - 2), GRID))
    assert [lesion.decision for lesion in case.lesions() if lesion.appearance == "darker"] == ["accepted"]


def test_the_bulk_of_a_partly_decided_candidate_is_still_offered(plain):
    half = voxels(plain, plain.lesions()[0]) & (GRID.points()[..., 0] < DARK[0][0])
    accepted, _, rest = plain.with_lesion_painted(1, Volume(half, GRID)).lesions()
    assert (rest.decision, rest.appearance) == ("candidate", "darker")
    assert rest.volume_ml == pytest.approx(accepted.volume_ml, rel=0.25)


def test_erasing_the_organ_erases_the_accepted_lesion_in_it(plain):
    accepted, upper = plain.with_lesion_decision(1, "accepted"), GRID.points()[..., 2] > 0
    case = painted(accepted, upper, 0)
    assert np.array_equal(voxels(case, case.lesions()[0]), voxels(accepted, accepted.lesions()[0]) & ~upper)
    assert whole(case)[case.on_scan_grid(case.lesion_labels()).array > 0].all()
    assert painted(accepted, ball(GRID, DARK[0], 16), 0).measurements()[0].lesion_count == 0


def test_two_fits_of_much_the_same_voxels_are_doubtful():
    pair = phantoms.pair()
    fits = [pair.fits[0], phantoms.fit(None, pair.fits[1].organ, (10, 0, 0), np.array([28.0, 35, 30]))]
    case = Case.of(phantoms.scan(), fits, "")
    assert (pair.verdict.level, case.verdict.level) == ("good", "doubtful")
    assert "overlaps the other" in case.verdict.reasons[0]
    assert case.with_fits(phantoms.scan(), case.fits).verdict == case.verdict


def test_a_click_adds_a_missed_lesion(plain):
    added = plain.with_lesion_at(np.add(UNNOTICED[0], 2)).lesions()[-1]
    assert (added.id, added.decision) == (3, "accepted")
    assert added.volume_ml == pytest.approx(ball_ml(UNNOTICED[1]), rel=0.25)
    assert plain.with_lesion_at((10, -10, -15)).lesions()[-1].volume_ml == pytest.approx(ball_ml(4), rel=0.4)
    assert [lesion.decision for lesion in plain.with_lesion_at(DARK[0]).lesions()] == ["accepted", "candidate"]
    with pytest.raises(ResultError, match="outside the organ"):
        plain.with_lesion_at((0, 60, 0))


def test_a_lesion_in_organ_that_the_user_added_is_on_the_map_but_the_new_rim_is_not():
    fit = phantoms.fit(centre=(45, 0, 0), radii=np.array([20.0, 20, 20]))
    unaware = replace(fit, lesion_logits=fit.lesion_logits.with_array(np.full_like(fit.lesion_logits.array, -8)))
    case = Case.of(phantoms.scan(), [unaware], "").with_painted(phantoms.truth())
    assert case.lesion_map().at(DARK[0]) < -40
    assert not case.lesion_map().array[np.abs(phantoms.depth(case.ct.grid.points())) < 2].any()


def test_a_lesion_painted_past_the_border_takes_the_organ_along(plain):
    drawn = ball(GRID, (-45, 0, 0), 12)
    case = plain.with_lesion_painted(1, Volume(drawn, GRID))
    assert np.array_equal(voxels(case, case.lesions()[0]), drawn)
    assert np.array_equal(whole(case), whole(plain) | drawn)


def test_paint_stands_through_clicks_and_fits_even_beyond_the_crop(plain):
    added, erased = ball(GRID, (158, 70, 60), 6) | ball(GRID, (0, 40, 0), 6), ball(GRID, (0, -36, 0), 7)
    assert not plain.ct.grid.contains((158, 70, 60))
    case = painted(painted(plain, added, 1), erased, 0)
    case = case.with_points([(12, 32, 0), (13, -45, 0)]).with_fits(phantoms.scan(), [phantoms.fit("leak")])
    assert whole(case)[added & ~whole(plain).astype(bool)].all()
    assert not whole(case)[erased & whole(plain).astype(bool)].any()
    assert case.measurements()[0].volume_ml == pytest.approx(whole(case).sum() * GRID.voxel_ml)
    assert case.points == ((12, 32, 0), (13, -45, 0))


def test_a_painted_mask_may_have_its_axes_in_another_order(plain):
    wanted = Volume(whole(plain) | ball(GRID, (0, 40, 0), 6), GRID)
    turned = Grid((150, 110, 56), (2.5, 1.5, 1.5), tuple(GRID.points((0, 109, 0))), (0, 0, 1, 0, -1, 0, 1, 0, 0))
    assert np.array_equal(whole(plain.with_painted(reframe(wanted, turned))), wanted.array)


def test_painting_one_organ_over_the_other_moves_the_voxels():
    stroke = ball(GRID, (5, 0, 0), 8)
    assert (whole(painted(phantoms.pair(), stroke, 1))[stroke] == 1).all()


def test_an_organ_that_was_erased_whole_still_has_a_report(plain):
    figures = report(plain.with_painted(Volume(np.zeros(GRID.shape, np.uint8), GRID)))
    assert (figures["volume_ml"], figures["lesions"], figures["organs"][0]["mean_hu"]) == (0, [], None)


def test_an_edit_withdraws_approval_and_one_that_changes_nothing_does_not(plain):
    approved = plain.with_status("approved")
    edited = (
        approved.with_points([(0, 43, 0)]),
        painted(approved, ball(GRID, (0, 40, 0), 4), 1),
        approved.with_threshold(30),
        approved.with_lesion_decision(1, "rejected"),
        approved.with_lesion_at(UNNOTICED[0]),
        approved.with_fits(phantoms.scan(), approved.fits),
    )
    assert {case.status for case in edited} == {"unreviewed"}
    assert approved.with_painted(approved.mask()).with_points([]).with_threshold(plain.threshold_hu) is approved
    assert approved.with_label("Other").status == "approved"
    assert plain.with_status("flagged").with_threshold(30).status == "flagged"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda case: case.with_threshold(float("nan")), "0 HU or more"),
        (lambda case: case.with_status("done"), "not 'done'"),
        (lambda case: case.with_lesion_decision(9, "accepted"), "no lesion number 9"),
        (lambda case: case.with_points([(1, 2)]), "three finite numbers"),
        (lambda case: case.with_points([(0, 0, 900)]), "outside the scan"),
        (lambda case: painted(case, ball(GRID, (0, 0, 0), 5), 2), r"only 0 \(background\), 1 \(Liver\)"),
        (lambda case: case.with_fits(Scan(case.ct), case.fits), "another scan"),
    ],
)
def test_an_edit_that_makes_no_sense_is_refused(plain, edit, message):
    with pytest.raises(ResultError, match=message):
        edit(plain)


def test_stored_edits_go_back_on_their_own_case_only(plain):
    edited, file = plain.with_points([(0, 45, 0)]).with_lesion_decision(1, "accepted"), io.BytesIO()
    save_edits(edited, file)
    assert report(load_edits(plain, file)) == report(edited)
    with pytest.raises(ResultError, match="do not belong"):
        load_edits(phantoms.case(grid=phantoms.COARSE), file)


def test_a_damaged_state_is_refused_or_can_be_worked_on():
    case = phantoms.case(grid=phantoms.COARSE, spacing=8.0).with_points([(0, 45, 0)]).with_lesion_at(DARK[0])
    rng, file, refused = random.Random(0), io.BytesIO(), 0
    save_case(painted(case, ball(phantoms.COARSE, (0, -40, 0), 8), 1), file)
    for _ in range(FUZZ_ROUNDS):
        try:
            loaded = load_case(io.BytesIO(rng.choice(damage.DAMAGES)(file.getvalue(), rng)))
        except ResultError:
            refused += 1
        else:
            assert report(loaded)["volume_ml"] > 0
    assert refused > FUZZ_ROUNDS / 2
