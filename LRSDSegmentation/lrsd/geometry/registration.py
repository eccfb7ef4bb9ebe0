"""All use of elastix. It takes ten seconds to import, so that happens at the first registration.

Images are on grids along the patient's axes. Each result maps points of the fixed image to the moving one. It is
the same on every run, as elastix works on one thread from a fixed seed.
"""

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np

from lrsd.errors import InputError, ModelError
from lrsd.geometry.transforms import Affine, Spline
from lrsd.geometry.volume import Grid, Volume, triple
from lrsd.runtime.storage import Format

Parameters = Mapping[str, Any]

_CACHED = Format("registration", Spline, ModelError)
_METRICS = {
    "correlation": "AdvancedNormalizedCorrelation",
    "information": "AdvancedMattesMutualInformation",
}
_COMMON: Parameters = {
    "Registration": "MultiResolutionRegistration",
    "FixedImagePyramid": "FixedSmoothingImagePyramid",
    "MovingImagePyramid": "MovingSmoothingImagePyramid",
    "Interpolator": "LinearInterpolator",
    "ResampleInterpolator": "FinalLinearInterpolator",
    "Resampler": "DefaultResampler",
    "Optimizer": "AdaptiveStochasticGradientDescent",
    "ASGDParameterEstimationMethod": "DisplacementDistribution",
    "NumberOfJacobianMeasurements": 2000,
    "NumberOfSamplesForExactGradient": 8000,
    "ImageSampler": "RandomCoordinate",
    "FixedImageBSplineInterpolationOrder": 1,
    "NewSamplesEveryIteration": "true",
    "MaximumNumberOfSamplingAttempts": 5,
    "RequiredRatioOfValidSamples": 0.05,
    "RandomSeed": 1,
    "NumberOfHistogramBins": 32,
    "ErodeMask": "false",
    "UseMultiThreadingForMetrics": "false",
    "WriteResultImage": "false",
    "WriteFinalTransformParameters": "false",
    "WriteIterationInfo": "false",
}


@dataclass(frozen=True)
class Plan:
    """How a B-spline registration proceeds."""

    spacings: tuple[float, ...]
    """Millimetres between control points at each level, coarsest first."""
    iterations: int
    """At each level."""
    step_mm: float = 2.0
    """The longest step at the finest level; it grows with the spacing."""
    metric: Literal["correlation", "information"] = "information"
    samples: int = 2048


def register_affine(fixed: Volume, moving: Volume, region: np.ndarray) -> Affine:
    """Align by mutual information at the fixed image's voxels in `region`. The images must overlap roughly."""
    found = _run(
        fixed,
        moving,
        region,
        {
            "Transform": "AffineTransform",
            "Metric": _METRICS["information"],
            "AutomaticScalesEstimation": "true",
            "NumberOfResolutions": 2,
            "ImagePyramidSchedule": [4] * 3 + [2] * 3,
            "MaximumNumberOfIterations": 100,
            "MaximumStepLength": [4.0, 2.0],
            "NumberOfSpatialSamples": 1024,
        },
    )
    values, centre = np.array(found["TransformParameters"], float), np.array(found["CenterOfRotationPoint"], float)
    matrix = values[:9].reshape(3, 3)
    return Affine(matrix, values[9:] + centre - matrix @ centre)


def register_spline(fixed: Volume, moving: Volume, region: np.ndarray, plan: Plan, cache: Path | None = None) -> Spline:
    """Deform, measured at the fixed image's voxels in `region`. The lattice depends on its grid and the plan alone.

    With a `cache` folder, the same registration is done only once.
    """
    scales = np.divide(plan.spacings, plan.spacings[-1])
    parameters = {
        "Transform": "RecursiveBSplineTransform",
        "Metric": _METRICS[plan.metric],
        "NumberOfResolutions": len(scales),
        "FinalGridSpacingInPhysicalUnits": plan.spacings[-1],
        "GridSpacingSchedule": scales.tolist(),
        "ImagePyramidSchedule": np.repeat(scales, 3).astype(int).tolist(),
        "MaximumNumberOfIterations": plan.iterations,
        "MaximumStepLength": (plan.step_mm * np.sqrt(scales)).tolist(),
        "NumberOfSpatialSamples": plan.samples,
    }
    if cache is None:
        return _spline(_run(fixed, moving, region, parameters))

    digest = hashlib.sha256(repr((_COMMON, parameters, fixed.grid, moving.grid)).encode())
    for array in (fixed.array, moving.array, region):
        digest.update(array.tobytes())
    path = cache / "registrations" / digest.hexdigest()
    try:
        return _CACHED.load(path)
    except ModelError:
        spline = _spline(_run(fixed, moving, region, parameters))
        path.parent.mkdir(parents=True, exist_ok=True)
        _CACHED.save(spline, path)
        return spline


def _spline(found: Mapping[str, Sequence[str]]) -> Spline:
    lattice = Grid(
        tuple(map(int, found["GridSize"]))[::-1],
        triple(np.array(found["GridSpacing"], float)),
        triple(np.array(found["GridOrigin"], float)),
    )
    offsets = np.array(found["TransformParameters"], np.float32).reshape(3, *lattice.shape)
    return Spline(np.ascontiguousarray(np.moveaxis(offsets, 0, -1)), lattice)


def _run(fixed: Volume, moving: Volume, region: np.ndarray, parameters: Parameters) -> dict[str, Sequence[str]]:
    with warnings.catch_warnings():
        # SWIG's types warn as they load, and a warning that is raised as an error there crashes the interpreter.
        warnings.simplefilter("ignore", DeprecationWarning)
        import itk

        image_type = itk.Image[itk.F, 3]
        method = itk.ElastixRegistrationMethod[image_type, image_type].New()

    def to_itk(volume: Volume, dtype: type) -> Any:  # noqa: ANN401
        image = itk.image_from_array(np.ascontiguousarray(volume.array, dtype))
        image.SetSpacing(volume.grid.spacing)
        image.SetOrigin(volume.grid.origin)
        return image

    settings = itk.ParameterObject.New()
    settings.AddParameterMap(
        {name: [str(item) for item in np.atleast_1d(value)] for name, value in {**_COMMON, **parameters}.items()}
    )
    method.SetFixedImage(to_itk(fixed, np.float32))
    method.SetMovingImage(to_itk(moving, np.float32))
    method.SetFixedMask(to_itk(fixed.with_array(region), np.uint8))
    method.SetParameterObject(settings)
    method.SetNumberOfThreads(1)
    method.SetLogToConsole(False)
    with TemporaryDirectory() as folder:
        method.SetOutputDirectory(folder)
        try:
            method.UpdateLargestPossibleRegion()
        except RuntimeError as cause:
            raise InputError(
                "The atlas could not be registered to this scan. Check that the scan shows the whole organ."
            ) from cause
    return dict(method.GetTransformParameterObject().GetParameterMap(0))
