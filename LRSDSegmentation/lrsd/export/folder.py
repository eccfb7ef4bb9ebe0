"""The result folder, and the single files that a user can export."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from lrsd.case.case import Case
from lrsd.case.state import load_case, save_case
from lrsd.errors import InputError, ResultError
from lrsd.export.hand_edits import LESIONS_FILE, MASK_FILE, SEGMENTATION_FILE
from lrsd.export.html_report import html_report
from lrsd.export.nifti_files import write_on_grid
from lrsd.export.pictures import picture
from lrsd.export.report import report
from lrsd.export.segmentation_file import write_segmentation
from lrsd.export.surface_files import write_stl, write_vtp
from lrsd.runtime.files import delete, replacing
from lrsd.runtime.transaction import complete_move, has_whole_draft, transaction

MASK, LESIONS, LESION_MAP = "mask.nii.gz", "lesions.nii.gz", "lesion-map.nii.gz"
SEGMENTATION, SURFACE, STL = "segmentation.seg.nrrd", "surface.vtp", "surface.stl"
PREVIEW, PAGE, REPORT, STATE = "preview.png", "report.html", "report.json", "state.zip"
_EDITABLE = (MASK, LESIONS, LESION_MAP, SEGMENTATION, SURFACE, STL, PREVIEW, PAGE)
FILES = (*_EDITABLE, STATE, REPORT)
COUINAUD = "couinaud.nii.gz"
"""Only in a result with liver segments."""
_READ_BACK = {SEGMENTATION: SEGMENTATION_FILE, LESIONS: LESIONS_FILE, MASK: MASK_FILE}
"""The segmentation comes first, so that an approval in it does not cover the changes in the others."""


def is_result(folder: Path | str) -> bool:
    """Whether the folder holds a result that was written to the end."""
    folder = Path(folder)
    return has_whole_draft(folder) or ((folder / STATE).is_file() and (folder / REPORT).is_file())


def check_target(folder: Path | str, *, replace: bool = False) -> None:
    """Refuse, before any work is done, a folder that `write_result` would refuse."""
    folder = Path(folder)
    with _refusing(f"The result cannot be written to {folder}"):
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not nearest.is_dir():
            raise ResultError(f"{nearest} is a file. Choose a folder for the result.")
        if replace:
            return
        if is_result(folder):
            raise ResultError(f"{folder} already holds a result. Choose another folder, or ask for it to be replaced.")
        if taken := [name for name in FILES if (folder / name).exists()]:
            raise ResultError(
                f"{folder} already holds {taken[0]}, which the result would replace. Choose another folder."
            )


def write_result(case: Case, folder: Path | str, *, replace: bool = False) -> tuple[Path, ...]:
    """Write all of a result's files, or none. Other files in the folder are left alone.

    With `replace`, an earlier result gives way. Those of its files that were changed by hand are kept under new
    names, such as `mask.edited-1.nii.gz`, which are returned.
    """
    return _write(case, Path(folder).resolve(), lambda: check_target(folder, replace=replace))


def read_result(folder: Path | str) -> Case:
    """The case in a result folder. Each of its label maps that was changed by hand adds an edit."""
    folder = Path(folder)
    with _refusing(f"{folder} cannot be read"):
        complete_move(folder, REPORT)
        if not (folder / STATE).is_file():
            raise ResultError(
                f"{folder} holds no result: {STATE} is missing. Choose a folder that a result was saved to."
            )
        case = stored = load_case(folder / STATE)
        changed = edited_files(folder)
    for name in changed:
        try:
            case = case.with_edit(_READ_BACK[name].edit(case, stored, folder / name))
        except (InputError, ResultError) as cause:
            raise ResultError(
                f"{folder / name} was changed and cannot be taken as an edit. {cause} To go on without it, move it "
                "out of the folder."
            ) from cause
    return case


def edited_files(folder: Path) -> list[str]:
    """The label maps that were changed since the result was written. With any, `report.json` is out of date."""
    return _changed_by_hand(folder, tuple(_READ_BACK))


def update_result(folder: Path | str, change: Callable[[Case], Case]) -> Case:
    """Read a result, change it and write it back. Refused if something else saves to the folder meanwhile."""
    folder = Path(folder).resolve()
    with _refusing(f"{folder} cannot be read"):
        complete_move(folder, REPORT)
        before = file_stamps(folder)

    def check_unchanged() -> None:
        if file_stamps(folder) != before:
            raise ResultError(f"Another program changed {folder} meanwhile, so nothing was saved. Try again.")

    case = change(read_result(folder))
    _write(case, folder, check_unchanged)
    return case


def export_stl(case: Case, path: Path | str) -> None:
    with _refusing(f"{path} cannot be written"), replacing(Path(path)) as draft:
        write_stl(case.surface(), draft)


def write_html_report(case: Case, path: Path | str) -> None:
    with _refusing(f"{path} cannot be written"), replacing(Path(path)) as draft:
        _write_text(draft, html_report(case, picture(case, case.lesion_map())))


def _write(case: Case, folder: Path, check: Callable[[], None]) -> tuple[Path, ...]:
    with _refusing(f"The result cannot be written to {folder}"):
        check()
        complete_move(folder, REPORT)
        outdated = [COUINAUD] if case.liver_segments is None and COUINAUD in _written_checksums(folder) else []
        with transaction(folder, REPORT) as draft:
            _write_files(case, draft)
            check()
            kept = tuple(
                _keep(folder / name, draft) for name in _changed_by_hand(folder, [*_editable(case), *outdated])
            )
        for name in outdated:
            delete(folder / name)
        return kept


def _editable(case: Case) -> tuple[str, ...]:
    return _EDITABLE if case.liver_segments is None else (*_EDITABLE, COUINAUD)


def _write_files(case: Case, draft: Path) -> None:
    # Threads do the compressing, which frees the interpreter for the rest.
    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(save_case, case, draft / STATE)]
        jobs.append(pool.submit(write_on_grid, case.mask(), case.scan_grid, draft / MASK))
        sparse = case.lesion_map()
        jobs.append(pool.submit(write_on_grid, sparse, case.scan_grid, draft / LESION_MAP))
        jobs.append(pool.submit(write_on_grid, case.lesion_labels(), case.scan_grid, draft / LESIONS))
        if case.liver_segments is not None:
            jobs.append(pool.submit(write_on_grid, case.liver_segments.labels, case.scan_grid, draft / COUINAUD))
        write_segmentation(case, draft / SEGMENTATION)
        write_vtp(case.surface(), draft / SURFACE)
        write_stl(case.surface(), draft / STL)
        preview = picture(case, sparse)
        (draft / PREVIEW).write_bytes(preview)
        _write_text(draft / PAGE, html_report(case, preview))
        for job in jobs:
            job.result()
    checksums = {name: _checksum(draft / name) for name in _editable(case)}
    _write_text(draft / REPORT, json.dumps(report(case) | {"sha256": checksums}, indent=2) + "\n")


def _write_text(path: Path, text: str) -> None:
    # A label taken from a file's name may hold bytes that are no text.
    path.write_text(text, encoding="utf-8", errors="replace", newline="\n")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _changed_by_hand(folder: Path, names: Iterable[str]) -> list[str]:
    """Those of the files that are not as they were written. Without a readable report, that is all of them."""
    written = _written_checksums(folder)
    return [name for name in names if (folder / name).is_file() and _checksum(folder / name) != written.get(name)]


def _written_checksums(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / REPORT).read_bytes())["sha256"])
    except (FileNotFoundError, ValueError, TypeError, KeyError):
        return {}


def _keep(path: Path, draft: Path) -> Path:
    stem, suffixes = path.name.split(".", 1)
    kept = next(copy for n in count(1) if not (copy := path.with_name(f"{stem}.edited-{n}.{suffixes}")).exists())
    shutil.copyfile(path, draft / kept.name)
    return kept


def file_stamps(folder: Path) -> list[tuple[int, int, int]]:
    """They change whenever what `read_result` would give does."""
    found = [(folder / name).stat() for name in (STATE, *_READ_BACK) if (folder / name).exists()]
    return [(stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in found]


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise ResultError(
            f"{what}: {cause.strerror or cause}. Check the free space and the permissions, and close programs that "
            "have its files open."
        ) from cause
