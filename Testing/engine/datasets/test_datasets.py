"""The labelled data that a hospital trains on."""

import json
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from lrsd.datasets.checks import check_cases
from lrsd.datasets.description import dataset_credit
from lrsd.datasets.finding import find_cases
from lrsd.datasets.options import Roles
from lrsd.errors import InputError
from lrsd.export.folder import read_result, write_result
from lrsd.geometry.regions import volume_ml
from lrsd.geometry.volume import Volume
from lrsd.io.itk_files import write_image
from lrsd.io.reading import read_labels, write_volume
from lrsd.organs import LEFT_LUNG, LIVER, RIGHT_LUNG
from support import phantoms
from support.dicom import write_series
from support.scans import GRID, assert_same, phantom, phantom_labels, reordered

NAMES = [f"case_{seed}" for seed in range(6)]
LABELS = phantom_labels()
WHOLE, LESION = LABELS.with_array(LABELS.array > 0), LABELS.with_array(LABELS.array == 2)


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decathlon")
    for kind, make in (("imagesTr", phantom), ("labelsTr", phantom_labels)):
        (folder / kind).mkdir()
        for seed, name in enumerate(NAMES):
            write_volume(make(seed=seed), folder / kind / f"{name}.nii.gz")
    return folder


@pytest.fixture
def dataset(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "data")


def describe(dataset, **fields):
    (dataset / "dataset.json").write_text(json.dumps(fields), encoding="utf-8-sig")


def first_masks(dataset, organ=LIVER, **options):
    return find_cases(dataset, organ, **options)[0].masks()


def assert_clean_masks(masks):
    for mask, expected in zip(masks, (WHOLE, LESION), strict=True):
        assert_same(mask, expected)


def test_a_decathlon_folder_gives_its_cases_shapes_patients_and_credit(dataset):
    (dataset / "imagesTr" / "._case_0.nii.gz").write_text("macOS litter")
    (dataset / "shapesTr").mkdir()
    write_volume(phantom_labels(seed=9), dataset / "shapesTr" / "shape.nrrd")
    (dataset / "cases.csv").write_text("Case;Patient\nCASE_0;007\ncase_1.nii.gz;007\n")
    describe(dataset, labels={"0": "background", "1": "liver", "2": "cancer"}, licence="CC BY 4.0")
    cases = pickle.loads(pickle.dumps(find_cases(dataset, LIVER)))
    assert [case.patient for case in cases] == ["007", "007", *NAMES[2:], "shape"]
    assert_same(cases[0].scan(), phantom())
    assert_clean_masks(cases[0].masks())
    assert not cases[-1].has_image
    assert cases[-1].masks()[1] is None
    assert dataset_credit(dataset) == "licence: CC BY 4.0"
    check_cases(cases, LIVER)


def test_an_nnunet_folder_gives_its_ct_channel_and_its_regions(dataset):
    for path in list((dataset / "imagesTr").iterdir()):
        path.with_name(path.name.replace(".nii", "_0000.nii")).write_text("the PET")
        path.rename(path.with_name(path.name.replace(".nii", "_0001.nii")))
    describe(dataset, channel_names={"0": "PET", "1": "CT"}, labels={"background": 0, "liver": [1, 2], "tumor": 2})
    cases = find_cases(dataset, LIVER)
    assert [case.name for case in cases] == NAMES
    assert_same(cases[0].scan(), phantom())
    assert_clean_masks(cases[0].masks())


def test_a_data_sets_names_count_for_more_than_the_built_in_values(dataset):
    labels = np.array([0, 6, 9], np.uint8)[LABELS.array]
    labels[:3, :3, :3], labels[-3:, -3:, -3:] = 1, 9
    write_volume(LABELS.with_array(labels), dataset / "labelsTr" / "case_0.nii.gz")
    describe(dataset, labels={"spleen": 1, "kidney tumour": 2, "Liver": 6, "tumour": 9})
    assert_clean_masks(first_masks(dataset))
    by_value = first_masks(dataset, replace(LIVER, labels=(1,)))
    assert (by_value[0].array.sum(), by_value[1]) == (27, None)
    describe(dataset, labels={"Milz": 1, "Leber": 6, "Tumor": 9})
    with pytest.raises(InputError, match='--segment from: "Milz", "Leber", "Tumor"'):
        first_masks(dataset)
    assert_clean_masks(first_masks(dataset, segment="leber"))
    describe(dataset, labels={"Milz": 1, "Leber": 6, "Herd": 9})
    case = find_cases(dataset, LIVER, segment="Leber")[0]
    assert_clean_masks(replace(case, roles=Roles(lesion=("9",))).masks())


def test_overlapping_segments_on_a_grid_of_their_own_are_chosen_by_name(dataset):
    box = (slice(3, 20), slice(4, 33), slice(4, 38))
    layers = [reordered(mask.cropped(box), (0, 2, 1), (1,)) for mask in (LESION, WHOLE)]
    image = sitk.Compose([sitk.Cast(layer.to_sitk(), sitk.sitkUInt8) * 3 for layer in layers])
    header = {}
    for n, name in enumerate(["Lesion 1", "Liver"]):
        header |= {f"Segment{n}_Name": name, f"Segment{n}_Layer": str(n), f"Segment{n}_LabelValue": "3"}
    (dataset / "labelsTr" / "case_0.nii.gz").unlink()
    write_image(image, dataset / "labelsTr" / "case_0.seg.nrrd", header)
    for mask, expected in zip(first_masks(dataset), layers[::-1], strict=True):
        assert_same(mask, expected)
    assert layers[1].array.sum() == WHOLE.array.sum()
    check_cases(find_cases(dataset, LIVER), LIVER)
    with pytest.raises(InputError, match='no segment "spleen"'):
        first_masks(dataset, segment="liver, spleen")


def test_lesions_in_a_file_of_their_own_count_within_the_organ(dataset):
    (dataset / "lesionsTr").mkdir()
    drawn = LESION.array.copy()
    drawn[0] = True
    write_volume(reordered(LESION.with_array(drawn), (2, 1, 0)), dataset / "lesionsTr" / "case_0.nii.gz")
    write_volume(WHOLE, dataset / "labelsTr" / "case_0.nii.gz")
    assert_clean_masks(first_masks(dataset))


def test_a_key_follows_the_content_and_the_labels_and_not_the_place(pristine, dataset):
    before = find_cases(pristine, LIVER)[0].key()
    assert find_cases(dataset, LIVER)[0].key() == before != find_cases(dataset, LEFT_LUNG)[0].key()
    write_volume(WHOLE, dataset / "labelsTr" / "case_0.nii.gz")
    assert find_cases(dataset, LIVER)[0].key() != before


def test_files_without_a_partner_and_a_missing_split_are_refused(dataset):
    with pytest.raises(InputError, match="imagesTs and labelsTs"):
        find_cases(dataset, LIVER, split="Ts")
    (dataset / "imagesTr" / "case_1.nii.gz").unlink()
    (dataset / "labelsTr" / "case_4.nii.gz").unlink()
    with pytest.raises(InputError, match=r"(?s)2 case.*case_4: .* labelsTr.*case_1: .* imagesTr"):
        find_cases(dataset, LIVER)


@pytest.mark.parametrize(
    "text",
    [
        "image,label,patient\nimagesTr/case_0.nii.gz,labelsTr/case_0.nii.gz,Zoë\n",
        "\ufeffsep=;\r\nOur cases\r\n\r\nPatient ID;Mask;Image;Notes\r\n;;;\r\n"
        'Zoë; labelsTr\\case_0.nii.gz ;"imagesTr\\case_0.nii.gz";big, dark\r\n',
        "image\tlabel\tpatient\tsplit\nimagesTr/case_0.nii.gz\tlabelsTr/case_0.nii.gz\tZoë\ttrain\ngone\tgone\t\tTs",
    ],
)
def test_a_csv_of_pairs_is_read_as_spreadsheets_save_it(dataset, text):
    (dataset / "pairs.csv").write_bytes(text.encode())
    (case,) = find_cases(dataset / "pairs.csv", LIVER)
    assert (case.name, case.patient) == ("case_0", "Zoë")
    assert_clean_masks(case.masks())


@pytest.mark.parametrize("heading", ["Patient-ID", "subject_id", "PatientID", "Subject #", "patient no.", "SUBJECT"])
def test_the_patients_column_is_read_however_its_heading_is_spelt(dataset, heading):
    rows = "".join(f"imagesTr/{name}.nii.gz,labelsTr/{name}.nii.gz,{name},P\n" for name in NAMES[:2])
    for name in ("pairs.csv", "cases.csv"):
        (dataset / name).write_text(f"image,label,Case-ID,{heading}\n{rows}")
    for given in (dataset, dataset / "pairs.csv"):
        assert [case.patient for case in find_cases(given, LIVER)[:2]] == ["P", "P"]


def test_without_a_patients_column_the_unread_ones_are_listed(dataset, caplog):
    (dataset / "pairs.csv").write_text("image,label,Fall\nimagesTr/case_0.nii.gz,labelsTr/case_0.nii.gz,7")
    find_cases(dataset / "pairs.csv", LIVER)
    assert "not read: Fall" in caplog.text


def test_a_name_or_path_is_the_same_however_its_accents_spaces_and_capitals_are_typed(dataset):
    (dataset / "imagesTr" / "case_0.nii.gz").rename(dataset / "Zoe\u0308.nii.gz")
    rows = ["image,label,patient,series", "Zoë.nii.gz,labelsTr/case_0.nii.gz,Ann Lee,1.0"]
    rows.append("imagesTr/case_1.nii.gz,labelsTr/case_1.nii.gz,ann\u00a0lee,")
    (dataset / "pairs.csv").write_text("\n".join(rows), encoding="utf-8")
    cases = find_cases(dataset / "pairs.csv", LIVER)
    assert [(case.patient, case.series) for case in cases] == [("Ann Lee", 1), ("Ann Lee", None)]


def test_a_csv_may_name_dicom_series_whose_folders_share_a_name(dataset):
    for seed, patient in enumerate("ab"):
        write_series(phantom(seed=seed), dataset / patient / "ct")
    (dataset / "pairs.csv").write_text("image,label\na/ct,labelsTr/case_0.nii.gz\nb/ct,labelsTr/case_0.nii.gz\n")
    first, second = find_cases(dataset / "pairs.csv", LIVER, keep_names=True)
    assert (first.name, second.patient) == ("a-ct", "b-ct")
    assert first.key() != second.key()
    assert_same(second.scan(), phantom(seed=1))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("pairs.csv", b"a.nii,b.nii\n", "headings that has 'image' and 'label'"),
        ("pairs.csv", b"image,label\n\na.nii,b.nii\n", 'line 3: There is no file "a.nii"'),
        ("pairs.csv", b"image,label\na, b.nii,c.nii\n", "line 2, has more cells"),
        ("pairs.csv", b"image,label,split\na,b,val\n", 'split is "val"'),
        ("pairs.csv", "image,label\né,b\n".encode("cp1252"), "CSV UTF-8"),
        ("pairs.csv", b"image,label,MRN,patient age,Pat-Nr\n", "'MRN' or 'Pat-Nr' may be one"),
        ("cases.csv", b"case,patient\ncase_0,a\ncase_0,b\n", "second patient"),
        ("cases.csv", b"case,patient\ncase-0,a\n", '"case-0" names no case'),
        ("dataset.json", b'{"labels": {\n"liver": 1,}}', "line 2"),
        ("dataset.json", b'{"labels": ["liver"]}', "not laid out"),
    ],
)
def test_a_faulty_text_file_is_refused_with_its_cause(dataset, name, content, cause):
    (dataset / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        find_cases(dataset / name if name == "pairs.csv" else dataset, LIVER)


def mirror(volume, axis=2):
    return volume.with_array(np.flip(volume.array, axis))


def moved(volume, mm):
    return Volume(volume.array, replace(GRID, origin=tuple(np.add(GRID.origin, mm))))


@pytest.mark.parametrize(
    ("image", "labels", "fault"),
    [
        (phantom(), LABELS.with_array(0 * LABELS.array), "label is empty"),
        (phantom(), moved(LABELS, (0, 300, 0)), "misplaced: it reaches far outside"),
        (phantom(), moved(LABELS, (9, 0, -9)), "misplaced: it follows the scan's edges far better"),
        (phantom(), mirror(LABELS), "mirrored against the scan, left for right"),
        (phantom(), mirror(LABELS, 0), "mirrored against the scan, head for feet"),
        (mirror(phantom()), mirror(LABELS), "mirrored against the other cases, left for right"),
        (phantom().with_array(phantom().array.clip(max=90)), LABELS, "clipped to a window"),
        (LABELS, LABELS, "is a label map"),
        (phantom(), phantom(), "no label map"),
    ],
)
def test_a_bad_case_is_named_with_its_fault_and_the_good_ones_are_not(dataset, image, labels, fault):
    write_volume(image, dataset / "imagesTr" / "case_0.nii.gz")
    write_volume(labels, dataset / "labelsTr" / "case_0.nii.gz")
    with pytest.raises(InputError, match=f"^1 case.*\n  case_0: .*{fault}"):
        check_cases(find_cases(dataset, LIVER), LIVER)


def test_duplicates_and_a_label_that_follows_no_edge_are_named_in_one_refusal(dataset):
    write_volume(reordered(phantom(), (1, 0, 2), (2,)), dataset / "imagesTr" / "case_2.nii.gz")
    write_volume(phantom_labels(seed=1), dataset / "labelsTr" / "case_3.nii.gz")
    bare = phantom(seed=5, noise=0)
    write_volume(
        bare.with_array(np.where(bare.array < 200, bare.array.clip(max=30), 400)), dataset / "imagesTr/case_5.nii.gz"
    )
    with pytest.raises(InputError, match=r"(?s)^3 case.*case_2: .*case_0.*case_3: .*case_1.*case_5: .*no edge"):
        check_cases(find_cases(dataset, LIVER), LIVER)


def test_approved_results_are_training_data_with_their_corrections_and_other_results_are_not(tmp_path):
    found = phantoms.case("leak")
    corrected = found.with_painted(phantoms.truth())
    decided = corrected.with_lesion_decision(1, "accepted")
    for lesion in decided.lesions()[1:]:
        decided = decided.with_lesion_decision(lesion.id, "rejected")
    write_result(found, tmp_path / "unreviewed")
    write_result(corrected.with_status("approved"), tmp_path / "a")
    write_result(decided.with_status("approved"), tmp_path / "b")
    first, second = find_cases(tmp_path, LIVER)
    assert_same(first.scan(), found.ct)
    assert first.masks()[0].array.sum() == phantoms.truth().array.sum() < found.mask().array.sum()
    assert first.masks()[1] is None
    assert second.masks()[1].array.sum() == decided.lesions()[0].region.array.sum()
    assert first.key() != second.key()
    with pytest.raises(InputError, match="no labelled scans"):
        find_cases(tmp_path, RIGHT_LUNG)
    (tmp_path / "pairs.csv").write_text("image,label\n,a\n,unreviewed\n")
    with pytest.raises(InputError, match=r"^1 case.*\n.*line 3: It is no approved result"):
        find_cases(tmp_path / "pairs.csv", LIVER)
    write_volume(found.ct, tmp_path / "ct.nrrd")
    (tmp_path / "pairs.csv").write_text("image,label\nct.nrrd,b/segmentation.seg.nrrd\n")
    exported = first_masks(tmp_path / "pairs.csv")
    assert [mask.array.sum() for mask in exported] == [mask.array.sum() for mask in second.masks()]


def test_a_version_1_result_is_training_data_under_its_code_until_its_mask_is_edited(version_1, tmp_path):
    result = read_result(version_1 / "result")
    for lesion in result.lesions():
        if lesion.decision == "candidate":
            result = result.with_lesion_decision(lesion.id, "rejected")
    folder = tmp_path / "reviewed" / "JohnSmith"
    write_result(result.with_label("case-0123456789").with_status("approved"), folder)
    (case,) = find_cases(folder.parent, LIVER)
    (measured,) = result.measurements()
    assert case.name == "case-0123456789"
    assert [volume_ml(mask) for mask in case.masks()] == pytest.approx([measured.volume_ml, measured.lesion_ml])
    mask = read_labels(folder / "mask.nii.gz")
    edited = mask.array.copy()
    edited[np.flatnonzero(edited.any(axis=(1, 2)))[:3]] = 0
    write_volume(mask.with_array(edited), folder / "mask.nii.gz")
    with pytest.raises(InputError, match="no labelled scans"):
        find_cases(folder.parent, LIVER)


def test_the_real_data_sets_give_their_patients_and_each_lungs_own_tumours(shared_data):
    livers = find_cases(shared_data / "liver", LIVER)
    assert (len(livers), len({case.patient for case in livers if case.has_image})) == (93, 20)
    check_cases(livers[:6], LIVER)
    right, left = (find_cases(shared_data / "lung", lung, split="Ts")[0].masks()[1] for lung in (RIGHT_LUNG, LEFT_LUNG))
    assert right.array.sum() * right.grid.voxel_ml == pytest.approx(360, abs=1)
    assert not left.array.any()
