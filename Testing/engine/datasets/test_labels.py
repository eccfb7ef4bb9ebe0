"""No label that may be a tumour is dropped in silence."""

import json

import numpy as np
import pytest

from lrsd.datasets.cohort import Cohort, with_labels
from lrsd.datasets.options import DatasetOptions
from lrsd.errors import InputError
from lrsd.io.label_names import is_other_anatomy
from lrsd.io.reading import write_volume
from lrsd.organs import LEFT_LUNG, LIVER, RIGHT_LUNG
from support.commands import refusal
from support.scans import phantom, phantom_labels

LABELS = phantom_labels()
HEALTHY, TUMOUR = (int(np.count_nonzero(LABELS.array == value)) for value in (1, 2))


def write(folder, names, values=(1, 2), split="Tr"):
    """A data set of one case, whose organ and tumour have these values."""
    labels = LABELS.with_array(np.array([0, *values], np.uint8)[LABELS.array])
    for kind, volume in (("images", phantom()), ("labels", labels)):
        (folder / f"{kind}{split}").mkdir()
        write_volume(volume, folder / f"{kind}{split}" / "a.nii")
    (folder / "dataset.json").write_text(json.dumps({"labels": names}))
    return folder


def cohort(folder, organs=(LIVER,), labels=(), values=(), lesion=(), ignore=()):
    options = DatasetOptions.of(None, values, lesion, ignore, False, None)
    return Cohort.find(folder, with_labels(organs, labels, values), "Tr", options)


def voxels(folder, **options):
    """In the organ, and in its lesions."""
    return [mask and int(mask.array.sum()) for mask in cohort(folder, **options).cases[0].masks()]


@pytest.mark.parametrize("value", [2, 7])
@pytest.mark.parametrize("name", ["HCC", "GTV_1", "liver mets", "Herd", "肝癌", "portal vein tumour", "Segment_2"])
def test_an_unknown_name_in_the_organ_is_refused_until_an_option_explains_it(tmp_path, name, value):
    write(tmp_path, {"liver": 1, name: value}, (1, value))
    for options in ({}, {"labels": [1]}, {"lesion": ["another"]}):
        with pytest.raises(InputError, match=f'"{name}".*--lesion-segment.*--ignore-segment'):
            voxels(tmp_path, **options)
    for options in ({"lesion": [name.lower()]}, {"lesion": f"other, {name}"}, {"values": [value]}):
        assert voxels(tmp_path, **options) == [HEALTHY + TUMOUR, TUMOUR]
    assert voxels(tmp_path, ignore=[name]) == [HEALTHY, None]
    assert cohort(tmp_path, ignore=[name]).key() != cohort(tmp_path, lesion=[name]).key()


@pytest.mark.parametrize("names", [{}, {"liver": 1}])
def test_a_value_without_a_name_is_no_more_dropped(tmp_path, names):
    write(tmp_path, names, (1, 3))
    with pytest.raises(InputError, match='may be lesions: "3"'):
        voxels(tmp_path)
    assert voxels(tmp_path, lesion=["3"]) == [HEALTHY + TUMOUR, TUMOUR]


def test_a_tumour_of_a_lung_is_asked_for_and_the_other_lung_is_not(tmp_path):
    lungs = {"organs": (RIGHT_LUNG, LEFT_LUNG)}
    (tmp_path / "a").mkdir()
    assert voxels(write(tmp_path / "a", {}), **lungs) == [HEALTHY, None]
    write(tmp_path, {"lung_right": 1, "lung_left": 2, "GTV-1": 3}, (1, 3))
    with pytest.raises(InputError, match='may be lesions: "GTV-1"\\.'):
        voxels(tmp_path, **lungs)
    masks = [case.masks()[0].array.sum() for case in cohort(tmp_path, lesion=["GTV"], **lungs).cases]
    assert masks == [HEALTHY + TUMOUR, 0]


def test_known_anatomy_and_labels_far_from_the_organ_are_passed_over_and_listed(tmp_path, caplog):
    write(tmp_path, {"liver": 1, "Gall_Bladder": 2, "marker": 3})
    labels = LABELS.array.copy()
    labels[0, 0, 0] = 3
    write_volume(LABELS.with_array(labels), tmp_path / "labelsTr" / "a.nii")
    assert voxels(tmp_path) == [HEALTHY, None]
    assert voxels(tmp_path, values=[3]) == [HEALTHY, 0]
    cohort(tmp_path).log_passed_over()
    assert "neither organ nor lesion: Gall_Bladder, marker." in caplog.text


def test_other_organs_and_their_tumours_are_known_and_what_may_be_this_organs_is_not():
    known = "inferior_vena_cava|portal_vein_and_splenic_vein|Kidney_L|rib_right_7|vertebrae_T12|kidney tumour|Lungs"
    assert all(is_other_anatomy(name, LIVER) for name in (*known.split("|"), "liver vessels"))
    assert not any(is_other_anatomy(name, LIVER) for name in ("liver left lobe", "hepatic mass", "kidney or HCC", "2"))
    for name in ("colon metastasis", "Breast cancer metastases", "lung metastasis", "gallbladder cancer", "fat lesion"):
        assert not is_other_anatomy(name, LIVER)
    assert not any(is_other_anatomy(name, RIGHT_LUNG) for name in ("chest wall tumor", "kidney metastases"))
    assert is_other_anatomy("left lung tumour", RIGHT_LUNG) and not is_other_anatomy("lung tumour R", RIGHT_LUNG)


def test_the_command_shows_the_refusal(tmp_path):
    write(tmp_path, {"liver": 1, "HCC": 2}, split="Ts")
    assert 'a: It has labels in or against the liver that may be lesions: "HCC"' in refusal("evaluate", tmp_path)
    assert "both as lesion" in refusal("evaluate", tmp_path, "--lesion-segment", "HCC", "--ignore-segment", "HCC")
