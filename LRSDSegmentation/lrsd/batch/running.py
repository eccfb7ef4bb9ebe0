"""Running a batch, or the rest of one."""

import logging
from collections.abc import Sequence
from concurrent.futures import Executor, Future, as_completed
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lrsd import api
from lrsd.batch.finding import find_scans
from lrsd.batch.matching import match_results, stamp
from lrsd.batch.naming import Source, named_sources
from lrsd.errors import InputError, LrsdError, ResultError, VoxelSizeError
from lrsd.export.batch_folder.ledger import Ledger, read_ledger
from lrsd.export.batch_folder.listing import Entry
from lrsd.export.batch_folder.sheet import check_lists, summarise
from lrsd.export.folder import check_target, is_result, write_result
from lrsd.io.key_file import check_key, write_key
from lrsd.io.naming import without_paths
from lrsd.io.reading import read_scan
from lrsd.io.scan import Scan, fingerprint
from lrsd.io.voxel_size import HOW_TO_GIVE_IT, VoxelSize, valid_voxel_size
from lrsd.runtime.executors import given_or_local
from lrsd.runtime.outputs import check_folder
from lrsd.runtime.progress import Progress, silent
from lrsd.settings import DEFAULT, Settings, choose_settings

_log = logging.getLogger(__name__)


def segment_folder(
    folder: str | Path,
    output: str | Path,
    *,
    organ: str = "liver",
    model: str | Path | None = None,
    settings: Settings | str = DEFAULT,
    voxel_size: VoxelSize | None = None,
    keep_names: bool = False,
    key: str | Path | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> list[Entry]:
    """Give each scan below `folder` a result folder in `output`, and write one CSV and one contact sheet there.

    A scan that cannot be done is listed as refused, and tried again by the next call. A result is never touched.
    DICOM scans get codes unless `keep_names` is set, and `key` is a CSV to write from each code to its scan.
    `voxel_size` is given only to scans whose header has lost its own.
    """
    voxel_size = None if voxel_size is None else valid_voxel_size(voxel_size)
    folder, output, settings = Path(folder).resolve(), Path(output).resolve(), choose_settings(settings)
    model = None if model is None else Path(model).absolute()
    if folder.is_relative_to(output):
        raise InputError("The output folder holds the scans. Choose a folder that is for the results alone.")
    check_folder(output)
    check_lists(output)
    check_key(key)
    ledger = _ledger(output, organ, model, settings)
    progress("Looking for scans", 0.0)
    sources = named_sources(folder, find_scans(folder, outside=output), keep_names=keep_names)
    if not sources:
        raise InputError(f"{folder} holds no scans. Give a folder of NIfTI, NRRD or MetaImage files, or of DICOM CT.")

    with given_or_local(executor) as running:
        ledger = match_results(ledger, sources, output, partial(_identify, running, output, voxel_size, progress))
        items = ledger.items
        write_key(key, [(items[each.key].renamed or items[each.key].label, each.path) for each in sources])
        output.mkdir(parents=True, exist_ok=True)
        ledger.save(output)
        try:
            jobs = {}
            for source in sources:
                item = items[source.key]
                if item.refusal is None and not is_result(target := output / item.folder):
                    before = stamp(source.path)
                    job = running.submit(_segment, source.path, target, item.label, organ, model, settings, voxel_size)
                    jobs[job] = source, before
            progress(f"Segmenting {len(jobs)} of {len(sources)} scans", 0.0)
            for done, job in enumerate(as_completed(jobs), 1):
                source, before = jobs[job]
                refusal = _refusal(job, source, output)
                items[source.key] = replace(items[source.key], stamp="" if refusal else before, refusal=refusal)
                progress(f"Segmenting: {done} of {len(jobs)} done", done / len(jobs))
        finally:
            ledger.save(output)
            entries = summarise(output)
    return entries


def _ledger(output: Path, organ: str, model: Path | None, settings: Settings) -> Ledger:
    """The folder's ledger. One table must not mix organs, settings or models, but for releases of the bundled one."""
    hashes = tuple(each.hash for each in api.models_for(organ, model))
    earlier = read_ledger(output)
    if earlier is None or not any(is_result(output / item.folder) for item in earlier.items.values()):
        return Ledger(organ, settings, hashes, is_bundled=model is None)
    is_updated = earlier.is_bundled and model is None and earlier.model_hashes != hashes
    if (earlier.organ, earlier.settings) != (organ, settings) or not (is_updated or earlier.model_hashes == hashes):
        raise ResultError(
            f"{output} holds a batch of {earlier.organ} that was made with another organ, model or method. "
            "Give the same options to go on with it, or choose another folder."
        )
    if is_updated:
        _log.warning(
            "This batch was begun with the bundled model of another release. Its results are kept, and new scans get "
            "the present model, so it then holds results of two models. Each report.json names its own. To have "
            "all of one model, choose a new output folder."
        )
    return earlier


def _identify(
    executor: Executor, output: Path, voxel_size: VoxelSize | None, progress: Progress, sources: Sequence[Source]
) -> list[tuple[str, str | None]]:
    jobs = [executor.submit(_fingerprint, source.path, voxel_size) for source in sources]
    found = []
    for done, (source, job) in enumerate(zip(sources, jobs, strict=True)):
        progress(f"Matching scans to earlier results: {done} of {len(jobs)} done", 0.0)
        refusal = _refusal(job, source, output)
        found.append(("" if refusal else job.result(), refusal))
    return found


def _read(scan: Path, voxel_size: VoxelSize | None) -> Scan:
    try:
        return read_scan(scan)
    except VoxelSizeError as error:
        if voxel_size is None:
            raise VoxelSizeError(f"{error} {HOW_TO_GIVE_IT}") from None
    return read_scan(scan, voxel_size=voxel_size)


def _fingerprint(scan: Path, voxel_size: VoxelSize | None) -> str:
    return fingerprint(_read(scan, voxel_size).volume)


def _segment(
    scan: Path,
    target: Path,
    label: str,
    organ: str,
    model: Path | None,
    settings: Settings,
    voxel_size: VoxelSize | None,
) -> None:
    """The job for one scan. It may run twice."""
    if not is_result(target):
        check_target(target)
        case = api.segment(_read(scan, voxel_size), organ=organ, model=model, settings=settings, label=label)
        write_result(case, target)


def _refusal(job: Future[Any], source: Source, output: Path) -> str | None:
    """Why a job failed, in words that may be stored: paths can name the patient."""
    error = job.exception()
    if error is None:
        return None
    if not isinstance(error, LrsdError):
        # Another library's message might quote the scan's header.
        return f"The work on it failed ({type(error).__name__}). Run `lrsd segment` on this scan to see why."
    message = str(error).replace(str(output), ".")
    if source.is_coded:
        return without_paths(message, [source.path], source.label)
    return message.replace(str(source.path), source.place)
