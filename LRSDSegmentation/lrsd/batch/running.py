"""Running a batch, or the rest of one."""

import hashlib
from concurrent.futures import Executor, Future, as_completed
from dataclasses import replace
from pathlib import Path

from lrsd import api
from lrsd.batch.ledger import Ledger, read_ledger
from lrsd.batch.listing import Entry, read_entry
from lrsd.batch.sheet import check_lists, summarise
from lrsd.errors import InputError, LrsdError, ResultError
from lrsd.export.folder import check_target, is_result, write_result
from lrsd.io.finding import find_scans
from lrsd.io.reading import read_scan
from lrsd.io.scan import fingerprint
from lrsd.organs import members
from lrsd.runtime.executors import given_or_local
from lrsd.runtime.outputs import check_folder
from lrsd.runtime.progress import Progress, silent
from lrsd.settings import DEFAULT, Settings, choose_settings


def segment_folder(
    folder: str | Path,
    output: str | Path,
    *,
    organ: str = "liver",
    model: str | Path | None = None,
    settings: Settings | str = DEFAULT,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> list[Entry]:
    """Give each scan below `folder` a result folder in `output`, and write one CSV and one contact sheet there.

    A scan that cannot be done is listed as refused, and tried again by the next call. A result is never touched.
    """
    folder, output, settings = Path(folder).resolve(), Path(output).resolve(), choose_settings(settings)
    model = None if model is None else Path(model).absolute()
    if folder.is_relative_to(output):
        raise InputError("The output folder holds the scans. Choose a folder that is for the results alone.")
    check_folder(output)
    check_lists(output)
    ledger = _ledger(output, organ, model, settings)
    progress("Looking for scans", 0.0)
    scans = ledger.enter(folder, [scan for scan in find_scans(folder) if not scan.is_relative_to(output)])
    if not scans:
        raise InputError(f"{folder} holds no scans. Give a folder of NIfTI, NRRD or MetaImage files, or of DICOM CT.")
    for key in ledger.items.keys() - scans.keys():
        if not is_result(output / ledger.items[key].folder):
            del ledger.items[key]

    output.mkdir(parents=True, exist_ok=True)
    ledger.save(output)
    try:
        with given_or_local(executor) as running:
            jobs = {}
            for key, scan in scans.items():
                item, stamp = ledger.items[key], _stamp(scan)
                ledger.items[key] = replace(item, refusal=None)
                if item.stamp != stamp or not is_result(output / item.folder):
                    job = running.submit(_segment, scan, output / item.folder, item.label, organ, model, settings)
                    jobs[job] = key, stamp
            progress(f"Segmenting {len(jobs)} of {len(scans)} scans", 0.0)
            for done, job in enumerate(as_completed(jobs), 1):
                (key, stamp), refusal = jobs[job], _refusal(job)
                ledger.items[key] = replace(ledger.items[key], stamp="" if refusal else stamp, refusal=refusal)
                progress(f"Segmenting: {done} of {len(jobs)} done", done / len(jobs))
    finally:
        ledger.save(output)
        entries = summarise(output)
    return entries


def _ledger(output: Path, organ: str, model: Path | None, settings: Settings) -> Ledger:
    """The folder's ledger. One table must not mix the results of different organs, models or settings."""
    new = Ledger(organ, settings, tuple(each.hash for each in api.models_for(organ, model, settings)))
    earlier = read_ledger(output)
    if earlier is None:
        return new
    if not any(is_result(output / item.folder) for item in earlier.items.values()):
        return new
    if replace(earlier, items={}) != new:
        raise ResultError(
            f"{output} holds a batch of {earlier.organ} that was made with another organ, model or method. "
            "Give the same options to go on with it, or choose another folder."
        )
    return earlier


def _stamp(scan: Path) -> str:
    """Changes when the scan may have. A scan that cannot be reached says why when it is read."""
    try:
        files = sorted(file for file in scan.rglob("*") if file.is_file()) if scan.is_dir() else [scan]
        stats = [(file.relative_to(scan).as_posix(), file.stat()) for file in files]
    except OSError:
        return "unreachable"
    return hashlib.sha256(ascii([(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]).encode()).hexdigest()


def _segment(scan: Path, target: Path, label: str, organ: str, model: Path | None, settings: Settings) -> None:
    """The job for one scan. It may run twice."""
    if not is_result(target):
        check_target(target)
        write_result(api.segment(scan, organ=organ, model=model, settings=settings, label=label), target)
        return
    entry = read_entry(target)
    # A damaged report tells nothing of its scan, and is listed as doubtful in its own right.
    if entry.fingerprint and entry.fingerprint != fingerprint(read_scan(scan).volume):
        raise ResultError(
            f"The folder {target.name} holds the result of another scan. Move it away, or rename the scan."
        )
    if entry.organs and tuple(each.organ for each in entry.organs) != members(organ):
        raise ResultError(f"The folder {target.name} holds the result of another organ. Move it away.")


def _refusal(job: Future[None]) -> str | None:
    error = job.exception()
    if error is None:
        return None
    if isinstance(error, LrsdError):
        return str(error)
    # Another library's message might quote the scan's header.
    return f"The work on it failed ({type(error).__name__}). Run `lrsd segment` on this scan to see why."
