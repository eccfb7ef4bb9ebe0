"""What Algorithm 3 made of a scan, in the patient's millimetres, for a user to look at."""

from dataclasses import dataclass

from lrsd.geometry.volume import Volume
from lrsd.pipeline.run import Estimate, Run


@dataclass(frozen=True)
class Cluster:
    """The cluster of training scans that is most like this scan."""

    number: int
    """From 1."""
    count: int
    """Of the model's clusters."""
    share: float
    """Of the model's patients."""
    image: Volume
    """Its mean lesion-corrected image, carried to this scan."""


@dataclass(frozen=True)
class FittedAtlas:
    """The volumes cover the organ's box, on the atlas's coarse voxels. Without an atlas there is `prior` alone."""

    prior: Volume
    """The patient's probabilistic atlas, Eq. 5; without an atlas, the probability of organ that located it."""
    low_rank: Volume | None = None
    """The low-rank part of Eq. 4 with the dense detail, in HU: the scan without its lesions."""
    sparse: Volume | None = None
    """The scan, clipped to the model's window, less `low_rank`."""
    cluster: Cluster | None = None

    @classmethod
    def of(cls, run: Run, estimate: Estimate) -> "FittedAtlas":
        atlas, fitted, factor = run.model.atlas, estimate.atlas, 1 / run.scale
        if fitted is None:
            return cls(estimate.located.coarse.without_islands.scaled(factor))
        cluster = None
        if (index := fitted.cluster) is not None:
            mean = fitted.warp.pull(atlas.volumes(atlas.clusters[index], estimate.located.coarse.level_hu)[0])
            cluster = Cluster(index + 1, len(atlas.clusters), atlas.shares[index], mean.scaled(factor))
        return cls(fitted.prior.scaled(factor), fitted.corrected.scaled(factor), fitted.sparse.scaled(factor), cluster)
