"""Free air and mirrored chests are named in the verdict. Emphysema and tumours are not taken for them."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import lrsd
from lrsd.geometry.regions import bounds, volume_ml
from lrsd.geometry.volume import Volume
from lrsd.io.reading import read_labels, read_scan
from lrsd.pipeline.chest_sides import side_signs
from lrsd.pipeline.free_air import free_air
from lrsd.training.sample import smooth_noise


def chest(data, name, folder="lung", split="Ts"):
    scan = read_scan(data / folder / f"images{split}" / f"{name}.nii.gz").volume
    return scan, read_labels(data / folder / f"labels{split}" / f"{name}.nii.gz").array


def with_air(scan, region, hu=-1000):
    air = np.random.default_rng(0).normal(hu, 12, scan.grid.shape)
    return scan.with_array(np.where(region, air, scan.array).astype(np.int16))


def depth_mm(scan, lung):
    depth, box = np.zeros(lung.shape), bounds(lung)
    depth[box] = ndimage.distance_transform_edt(np.pad(lung[box], 1), scan.grid.spacing[::-1])[1:-1, 1:-1, 1:-1]
    return depth


@pytest.fixture(scope="module")
def lung(shared_data):
    """A left lung that is dark to begin with."""
    scan, labels = chest(shared_data, "lidc_0001", "lung-more", "Tr")
    box = scan.grid.box(scan.grid.points(np.argwhere(labels == 2)), 15)
    return scan.cropped(box), labels[box] == 2


def test_a_pneumothorax_is_named_with_its_volume(shared_data):
    scan, labels = chest(shared_data, "lung1_007")
    shell = (labels == 2) & (depth_mm(scan, labels == 2) < 12)
    verdict = lrsd.segment(with_air(scan, shell), organ="left-lung").verdict
    assert verdict.level == "doubtful"
    (named,) = re.findall(r"At least (\d+) ml of free air", " ".join(verdict.reasons))
    assert 0.5 < int(named) / volume_ml(scan.with_array(shell)) < 1


@pytest.mark.parametrize("where", ["front", "apex", "thin"])
def test_a_smaller_pocket_of_free_air_is_found(lung, where):
    scan, mask = lung
    points, depth = scan.grid.points(), depth_mm(scan, mask)
    pockets = {
        "front": (depth < 15) & (points[..., 1] < points[mask][:, 1].mean() - 25),
        "apex": points[..., 2] > points[mask][:, 2].max() - 45,
        "thin": depth < 7,
    }
    pocket = mask & pockets[where]
    found = free_air(with_air(scan, pocket, -990), scan.with_array(mask))
    assert 0.5 < volume_ml(found) / volume_ml(scan.with_array(pocket)) < 1.1


@pytest.mark.parametrize("kind", ["diffuse", "upper lobe", "small holes", "large holes"])
def test_emphysema_is_no_free_air(lung, kind):
    scan, mask = lung
    height, rng = scan.grid.points()[..., 2], np.random.default_rng(0)
    destroyed = {
        "diffuse": scan.array < -800,
        "upper lobe": (scan.array < -650) & (height > height[mask].mean() + 20),
        "small holes": smooth_noise(scan.grid, 6, rng) > 0,
        "large holes": smooth_noise(scan.grid, 20, rng) > 0.4,
    }
    sick = with_air(scan, mask & destroyed[kind] & (scan.array < -500), -980)
    assert np.mean(sick.array[mask] < -950) > 0.25
    assert not free_air(sick, scan.with_array(mask)).array.any()


def test_real_bullae_are_no_free_air(shared_data):
    scan, labels = chest(shared_data, "lctsc_full_203", "lung-more", "Tr")
    assert np.count_nonzero(scan.array[labels == 1] < -960) * scan.grid.voxel_ml > 100
    assert not free_air(scan, scan.with_array(labels == 1)).array.any()


def mirrored(scan):
    return Volume(
        scan.array,
        replace(scan.grid, direction=tuple(np.reshape(scan.grid.direction, (3, 3)).ravel() * np.repeat([-1, 1, 1], 3))),
    )


def test_anatomy_tells_the_sides_of_each_chest_and_of_its_mirror_image(shared_data):
    for file in sorted((shared_data / "lung-more" / "imagesTr").glob("*.nii.gz")):
        scan, labels = chest(shared_data, file.name.removesuffix(".nii.gz"), "lung-more", "Tr")
        for value in (1, 2):
            voxels = np.argwhere(labels == value)[::20]
            # Anatomy must outweigh the classifier, whose own sign runs from -1 to 1.
            usual, other = (side_signs(each, each.grid.points(voxels)).sum() for each in (scan, mirrored(scan)))
            assert usual < -1 < 1 < other, file.name


def test_a_chest_with_a_large_tumour_is_called_swapped_only_when_it_is(shared_data):
    scan, _ = chest(shared_data, "lung1_002")
    usual, other = (" ".join(lrsd.segment(each, organ="left-lung").verdict.reasons) for each in (scan, mirrored(scan)))
    assert "swapped" not in usual
    assert "left and right swapped" in other
