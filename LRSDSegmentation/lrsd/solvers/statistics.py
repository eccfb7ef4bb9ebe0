"""Means and modes that describe a population without holding any of its members."""

from collections.abc import Sequence

import numpy as np

from lrsd.errors import ModelError

FEWEST_PATIENTS = 5
"""Every mean in a population-only model covers at least this many."""
_PATIENTS_PER_MODE = 3
_LARGEST_SHARE = 0.5
"""No patient supplies more of a mode's variance than this."""
_EXPLAINED = 0.98
_DEVIATIONS = 3.0


def require_population(patients: Sequence[str]) -> None:
    if len(set(patients)) < FEWEST_PATIENTS:
        raise ModelError(
            f"A population-only model needs at least {FEWEST_PATIENTS} patients, and this one has "
            f"{len(set(patients))}. Train on more patients, or keep the full model."
        )


def membership(patients: Sequence[str]) -> np.ndarray:
    """`[patients, samples]`, true where the sample is that patient's."""
    return np.unique(patients)[:, None] == np.asarray(patients)


def patient_shares(patients: Sequence[str]) -> np.ndarray:
    """Weights for a mean in which each patient counts once, however often they were scanned."""
    owns = membership(patients)
    return (owns / owns.sum(axis=1, keepdims=True)).mean(axis=0)


def population_mean(samples: np.ndarray, patients: Sequence[str]) -> np.ndarray:
    return np.tensordot(patient_shares(patients).astype(np.float32), samples, 1)


def population_modes(samples: np.ndarray, patients: Sequence[str], most: int) -> np.ndarray:
    """The main modes, one standard deviation long, and no more than a third as many as there are patients.

    An unusual patient would get a mode of their own, which is a copy of them. They are given less weight until
    every mode is shared.
    """
    owns, shares = membership(patients), patient_shares(patients)
    deviations = (samples - population_mean(samples, patients)).reshape(len(samples), -1)
    gram = (deviations @ deviations.T).astype(np.float64)
    count = min(most, max(len(owns) // _PATIENTS_PER_MODE, 1))
    for _ in range(100):
        # Centring anew keeps a patient of little weight from coming back through the mean.
        mixing = np.sqrt(shares)[:, None] * (np.eye(len(shares)) - shares / shares.sum())
        variances, vectors = np.linalg.eigh(mixing @ gram @ mixing.T)
        vectors = vectors[:, ::-1][:, :count][:, variances[::-1][:count] > 1e-6 * max(variances[-1], 1e-6)]
        dominant = owns @ vectors**2 > _LARGEST_SHARE
        if not dominant.any() or len(owns) < FEWEST_PATIENTS:
            break
        shares = np.where(dominant.any(axis=1) @ owns, 0.8 * shares, shares)
    else:
        vectors = vectors[:, ~dominant.any(axis=0)]
    modes = (vectors.T @ mixing).astype(np.float32) @ deviations
    return modes.reshape(len(modes), *samples.shape[1:])


def draw(mean: np.ndarray, modes: np.ndarray, count: int) -> np.ndarray:
    """`count` made-up members, always the same ones, in opposite pairs so that their mean is `mean`."""
    scores = np.random.default_rng(0).standard_normal(((count + 1) // 2, len(modes)), np.float32)
    scores = np.clip(scores, -_DEVIATIONS, _DEVIATIONS)
    return mean + np.tensordot(np.vstack([scores, -scores])[:count], modes, 1)


def principal_components(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The unit directions of flat `samples` about their mean, and the variance along each, largest first."""
    deviations = (samples - samples.mean(axis=0)).astype(np.float64)
    squares, vectors = np.linalg.eigh(deviations @ deviations.T)
    order = np.flatnonzero(squares > 1e-9 * max(squares[-1], 1e-9))[::-1]
    return (vectors[:, order] / np.sqrt(squares[order])).T @ deviations, squares[order] / max(len(samples) - 1, 1)


def project(sample: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """The classical prior of SSM and SDM: modes for 98 % of the variance, each held to three standard deviations."""
    directions, variances = principal_components(samples)
    used = np.cumsum(variances) - variances <= _EXPLAINED * variances.sum()
    mean, reach = samples.mean(axis=0), _DEVIATIONS * np.sqrt(variances[used])
    return mean + np.clip(directions[used] @ (sample - mean), -reach, reach) @ directions[used]
