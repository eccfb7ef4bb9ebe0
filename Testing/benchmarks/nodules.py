"""How many balls of each size, put into a real lung, are offered as candidates.

python Testing/benchmarks/nodules.py ../shared/data/lung/imagesTs/lung1_008.nii.gz
"""

import sys

import numpy as np
from scipy import ndimage

import lrsd
from lrsd.geometry.regions import values_in
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.reading import read_scan

KINDS = {"solid": 30, "ground glass": -520}
DIAMETERS_MM = (6, 8, 12)
EACH, APART_MM = 8, 28


def main(path):
    scan, rng = read_scan(path).volume, np.random.default_rng(0)
    case = lrsd.segment(scan, organ="lungs")
    free = ndimage.binary_erosion(case.on_scan_grid(case.mask()).array, iterations=2) & (scan.array < -600)
    places, image, nodules = rng.permutation(scan.grid.points(np.argwhere(free))), scan.array.copy(), {}
    for kind, diameter in [(kind, diameter) for kind in KINDS for diameter in DIAMETERS_MM] * EACH:
        centre = places[0]
        places = places[np.linalg.norm(places - centre, axis=1) > APART_MM]
        fine, box = Grid.around(centre[None], 0.4, diameter), scan.grid.box(centre[None], diameter)
        ball = Volume(np.linalg.norm(fine.points() - centre, axis=-1) < diameter / 2, fine)
        share = resample(ball, scan.grid.cropped(box), fill=0)
        image[box] += (share.array * np.maximum(KINDS[kind] - image[box], 0)).astype(np.int16)
        nodules.setdefault((kind, diameter), []).append(share.with_array(share.array > 0.5 * share.array.max()))
    offered = lrsd.segment(scan.with_array(image), organ="lungs").lesion_labels()
    for (kind, diameter), regions in nodules.items():
        print(f"{kind}, {diameter} mm: {sum(values_in(offered, each).any() for each in regions)} of {EACH}")


if __name__ == "__main__":
    main(sys.argv[1])
