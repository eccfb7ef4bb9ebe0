"""The peers of `peers.py`, run in an environment of their own.

python peer_methods.py greedy|ants TARGET OUTPUT ATLAS...

Beside each ATLAS.nii lies its ATLAS.label.nii. OUTPUT gets the probability of liver, on the target's grid.
"""

import sys
import tempfile
from pathlib import Path


def label_of(atlas):
    return str(Path(atlas).with_suffix(".label.nii"))


def greedy(target, output, atlases):
    """Affine, then diffeomorphic, both by local correlation; then a vote."""
    import SimpleITK as sitk
    from picsl_greedy import Greedy3D

    fixed, votes = sitk.ReadImage(target), []
    for atlas in atlases:
        tool, moving, label = Greedy3D(), sitk.ReadImage(atlas), sitk.ReadImage(label_of(atlas))
        start = "-i fixed moving -m NCC 2x2x2"
        affine = f"{start} -a -dof 12 -ia-image-centers -n 100x50x0 -o affine"
        tool.execute(affine, fixed=fixed, moving=moving, affine=None)
        tool.execute(f"{start} -it affine -n 100x50x10 -s 2.0vox 0.5vox -o warp", warp=None)
        tool.execute("-rf fixed -ri LINEAR -rm label vote -r warp affine", label=label, vote=None)
        votes.append(sitk.Cast(tool["vote"], sitk.sitkFloat32))
    sitk.WriteImage(sitk.NaryAdd(votes) / len(votes), output)


def ants(target, output, atlases):
    """SyN with its default settings, then joint label fusion wherever the atlases disagree."""
    import ants

    fixed, images, labels = ants.image_read(target), [], []
    with tempfile.TemporaryDirectory() as folder:
        for number, atlas in enumerate(atlases):
            found = ants.registration(fixed, ants.image_read(atlas), "SyN", outprefix=f"{folder}/{number}-")
            images.append(found["warpedmovout"])
            labels.append(ants.apply_transforms(fixed, ants.image_read(label_of(atlas)), found["fwdtransforms"]) > 0.5)
        share = sum(label.numpy().astype("float32") for label in labels) / len(labels)
        disputed = (share > 0) & (share < 1)
        # The fusion passes over label 0, so the background is 1 and the liver 2.
        fused = ants.joint_label_fusion(
            fixed,
            fixed.new_image_like(disputed.astype("float32")),
            images,
            label_list=[label.clone("float") + 1 for label in labels],
            rad=2,
            r_search=2,
            output_prefix=f"{folder}/fused-",
        )
    share[disputed] = fused["probabilityimages"][fused["segmentation_numbers"].index(2)].numpy()[disputed]
    ants.image_write(fixed.new_image_like(share), output)


if __name__ == "__main__":
    method, target, output, *atlases = sys.argv[1:]
    {"greedy": greedy, "ants": ants}[method](target, output, atlases)
