"""One scan, from its file to a corrected and approved result. Every front end goes through these functions."""

import datetime
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache
from numbers import Real
from pathlib import Path
from typing import TypeVar

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from lrsd.case.case import Case
from lrsd.case.edits import Status
from lrsd.case.follow_up.course import FollowUp
from lrsd.case.from_mask import case_from_mask
from lrsd.case.mask_roles import given_mask
from lrsd.case.step import Step
from lrsd.errors import InputError, OtherPatientError, VoxelSizeError
from lrsd.export import folder as result_folder
from lrsd.export.batch_folder.sheet import refresh_summary
from lrsd.geometry.volume import Triple, Volume, triple
from lrsd.io.given_mask import GivenMask, MaskSource
from lrsd.io.itk_files import volume_of
from lrsd.io.key_file import check_key, write_key
from lrsd.io.label_names import Names, label_list
from lrsd.io.naming import default_label
from lrsd.io.reading import read_scan
from lrsd.io.scan import Scan, check_window, checked_scan
from lrsd.io.voxel_size import HOW_TO_GIVE_IT, VoxelSize
from lrsd.model.files import load_models
from lrsd.model.model import Model
from lrsd.pipeline.runner import Search, fit_organ, offering_others
from lrsd.runtime.progress import Progress, each_part, part, silent
from lrsd.settings import DEFAULT, Method, Settings, choose_settings
from lrsd.tools.border_points import add_points

T = TypeVar("T")
ScanSource = str | Path | sitk.Image | Volume | Scan
ModelSource = str | Path | Sequence[Model] | None
Inside = Triple | Sequence[Triple | None] | None

_READING_SHARE = 0.1
_DRAWN_COLUMNS = (
    "This method works on training patients, and the model holds population statistics only. Columns drawn from those "
    "statistics took the patients' place."
)


def segment(
    scan: ScanSource,
    *,
    organ: str | None = "liver",
    method: Method | None = None,
    model: ModelSource = None,
    settings: Settings | str = DEFAULT,
    inside: Inside = None,
    from_mask: MaskSource | GivenMask | None = None,
    segment: Names = (),
    lesion_segments: Names = (),
    ignore_segments: Names = (),
    label: str | None = None,
    keep_names: bool = False,
    key: str | Path | None = None,
    series: int | None = None,
    voxel_size: VoxelSize | None = None,
    progress: Progress = silent,
) -> Case:
    """Segment an organ in a CT. No result is written; a scan that cannot be done raises an `LrsdError`.

    Args:
        scan: The path of a NIfTI, NRRD, MetaImage or DICOM scan, or an image in HU.
        organ: "liver", "right-lung", "left-lung", "lungs", or an own model's organ. None takes what `model` holds.
        method: "lrsd" or "srdm", in place of the one in `settings`.
        model: A model file; by default the bundled one.
        settings: `Settings`, or the name of a preset: "default" or "paper".
        inside: An LPS point in the organ, if it was found in the wrong place. For "lungs", one (or None) for each.
        from_mask: An outline to start from: a label map, or a folder with one for each structure. It is kept as it is.
        segment: Its labels that make up the organ, by name or value. By default its names decide; without any, 1 is
            the liver and 2 lesion, or 1 the right lung and 2 the left.
        lesion_segments: Its labels that are lesion. Each connected piece becomes an accepted lesion.
        ignore_segments: Its labels in the organ that are neither.
        label: What reports call the case; by default a volume file's name, or a code for DICOM.
        keep_names: Call DICOM by the name of its folder or archive, which may be the patient's.
        key: A CSV to which the label and the scan's path are added.
        series: Which DICOM series to take, where there are several.
        voxel_size: In mm along the image's three axes, in place of the header's. (1, 1, 1) confirms a true 1 mm.
        progress: Called with what is being done and the share that is over.
    """
    settings = choose_settings(settings, method)
    check_key(key)
    roles = label_list(segment), label_list(lesion_segments), label_list(ignore_segments)
    if from_mask is None and any(roles):
        raise InputError("Segments are chosen among the labels of a mask. Give that with --from-mask.")
    if from_mask is not None and settings != DEFAULT:
        raise InputError("A given mask is kept as it is, so a method, preset or setting would change nothing.")
    checked, jobs = _prepare(scan, organ, model, settings, inside, series, voxel_size, progress)
    if label is None:
        label = _label(scan, keep_names=keep_names)
    working = part(progress, _READING_SHARE, 1.0)
    if from_mask is None:
        case = Case.of(checked, _each_organ(fit_organ, checked, jobs, settings, working), label)
    else:
        given = given_mask(from_mask, checked.volume.grid, [each.organ for each, _ in jobs], *roles)
        searches = _each_organ(Search, checked, jobs, replace(settings, atlas="none"), part(working, 0.0, 0.4))
        case = case_from_mask(checked, searches, given, label, part(working, 0.4, 1.0))
    write_key(key, [(label, Path(scan))] if isinstance(scan, str | Path) else [])
    return case


def first_step(
    scan: ScanSource,
    *,
    organ: str | None = "liver",
    method: Method | None = None,
    model: ModelSource = None,
    settings: Settings | str = DEFAULT,
    inside: Inside = None,
    label: str | None = None,
    series: int | None = None,
    voxel_size: VoxelSize | None = None,
    progress: Progress = silent,
) -> Step:
    """Find the organ, fit the atlas, and stop at the first shape. Its `result()` is that of `segment`."""
    settings = choose_settings(settings, method)
    checked, jobs = _prepare(scan, organ, model, settings, inside, series, voxel_size, progress)
    searches = tuple(_each_organ(Search, checked, jobs, settings, part(progress, _READING_SHARE, 1.0)))
    return Step(checked, _label(scan) if label is None else label, searches, tuple(each.first for each in searches))


def write_result(case: Case, folder: str | Path, *, replace: bool = False) -> tuple[Path, ...]:
    """Write all of a result's files, or none. If the folder lies in a batch, that batch's lists follow.

    With `replace`, an earlier result gives way. Those of its files that were changed by hand are kept under new
    names, such as `mask.edited-1.nii.gz`, which are returned.
    """
    kept = result_folder.write_result(case, folder, replace=replace)
    refresh_summary(Path(folder))
    return kept


def update_result(folder: str | Path, change: Callable[[Case], Case]) -> Case:
    """Read a result, change it and write it back, unless another program saves to the folder meanwhile.

    >>> update_result("result", lambda case: case.with_threshold(30))  # doctest: +SKIP
    """
    case = result_folder.update_result(folder, change)
    refresh_summary(Path(folder))
    return case


def correct(folder: str | Path, points: Iterable[ArrayLike], *, lesion: int | None = None) -> Case:
    """Make the border of a result folder's organ, or of a lesion, pass through these LPS points and earlier ones."""
    return update_result(folder, lambda case: case.with_edit(add_points(case, points, lesion=lesion)))


def approve(
    folder: str | Path, status: Status = "approved", *, reviewer: str = "", date: datetime.date | str | None = None
) -> Case:
    """Mark a result folder as "approved", or else as "flagged" or "unreviewed". The report names the reviewer."""
    return update_result(folder, lambda case: case.with_status(status, reviewer=reviewer, date=date))


def undo(folder: str | Path) -> Case:
    """Take back the last edit of a result folder, whichever program made it. `log.undone[0]` is that edit."""
    return update_result(folder, Case.undo)


def redo(folder: str | Path) -> Case:
    """Make the edit again that was last undone in a result folder."""
    return update_result(folder, Case.redo)


def compare(
    *results: Case | str | Path, reference: int = 1, dates: Iterable[date] = (), same_patient: bool = False
) -> FollowUp:
    """Pair the accepted lesions of one patient's results, and follow the targets' sum. Nothing is written.

    Args:
        results: Two or more cases or result folders, the earliest first.
        reference: The date, from 1, whose targets and sum are the baseline.
        dates: Those of the scans, for the plot.
        same_patient: Compare them even if the anatomy looks like that of two patients.
    """
    cases = [each if isinstance(each, Case) else result_folder.read_result(each) for each in results]
    try:
        return FollowUp.of(cases, reference=reference, dates=dates, same_patient=same_patient)
    except OtherPatientError as error:
        raise OtherPatientError(f"{error} If it is one patient, as after surgery, insist (--same-patient).") from None


def models_for(organ: str | None, model: ModelSource = None) -> tuple[Model, ...]:
    """The models that a run would use, or a `ModelError`. A process reads a file once, unless that changes."""
    if model is None:
        return _loaded(organ, None, None)
    if isinstance(model, str | Path):
        path = Path(model).absolute()
        return _loaded(organ, path, (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None)
    return tuple(model)


def _label(scan: ScanSource, *, keep_names: bool = False) -> str:
    return default_label(scan, keep_names=keep_names) if isinstance(scan, str | Path) else "Unnamed case"


def _each_organ(
    work: Callable[..., T],
    scan: Scan,
    jobs: Sequence[tuple[Model, Triple | None]],
    settings: Settings,
    progress: Progress,
) -> list[T]:
    done = []
    for (model, point), told in each_part(jobs, progress):
        with offering_others(model, [other for other, _ in jobs]):
            done.append(work(scan.volume, model, settings, inside=point, progress=told))
    return done


@lru_cache(maxsize=2)
def _loaded(organ: str | None, path: Path | None, _stamp: object) -> tuple[Model, ...]:
    return load_models(organ, path)


def _prepare(
    source: ScanSource,
    organ: str | None,
    model: ModelSource,
    settings: Settings,
    inside: Inside,
    series: int | None,
    voxel_size: VoxelSize | None,
    progress: Progress,
) -> tuple[Scan, list[tuple[Model, Triple | None]]]:
    """Everything that can be refused before the long work."""
    progress("Reading the scan", 0.0)
    models = models_for(organ, model)
    points = _one_point_each(inside, models)
    try:
        scan = _scan_of(source, series, voxel_size)
    except VoxelSizeError as error:
        raise VoxelSizeError(f"{error} {HOW_TO_GIVE_IT}") from None
    for each in models:
        check_window(scan, each.organ)
    if settings.needs_columns and any(each.population_only for each in models):
        scan = replace(scan, notes=(*scan.notes, _DRAWN_COLUMNS))
    return scan, list(zip(models, points, strict=True))


def _scan_of(source: ScanSource, series: int | None, voxel_size: VoxelSize | None) -> Scan:
    match source:
        case str() | Path():
            return read_scan(source, series=series, voxel_size=voxel_size)
        case sitk.Image():
            return checked_scan(volume_of(source), voxel_size=voxel_size)
        case Volume():
            return checked_scan(source, voxel_size=voxel_size)
        case Scan():
            return source if voxel_size is None else source.checked(voxel_size)
    raise InputError(
        f"A scan is a path or a SimpleITK image, not a {type(source).__name__}. A bare array has no voxel size or "
        "orientation: make an image of it with SimpleITK.GetImageFromArray, and set those."
    )


def _one_point_each(inside: Inside, models: Sequence[Model]) -> list[Triple | None]:
    if inside is None:
        return [None] * len(models)
    points = [inside] if all(isinstance(value, Real) for value in inside) else list(inside)
    if len(points) != len(models):
        organs = ", then ".join(f"one in the {each.organ.title.lower()}" for each in models)
        raise InputError(f"{len(points)} point(s) inside the organ were given. Give {organs}.")
    for point in points:
        if point is not None and np.asarray(point).shape != (3,):
            raise InputError(f"A point is three numbers, X, Y and Z in LPS millimetres, not {point!r}.")
    return [None if point is None else triple(np.asarray(point)) for point in points]
