"""The DICOM files in a folder or zip, and their headers. A zip is read in place, so nothing is unpacked to disk."""

import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from io import BufferedIOBase
from itertools import islice
from pathlib import Path, PurePath, PureWindowsPath
from typing import IO, BinaryIO, cast

import pydicom
from pydicom.dataset import Dataset
from pydicom.filereader import read_partial
from pydicom.tag import BaseTag, Tag
from pydicom.uid import ExplicitVRBigEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from lrsd.errors import InputError
from lrsd.io.gzipped import gunzipped
from lrsd.io.limits import MAX_ARCHIVE_BYTES, MAX_FILES

_PIXEL_GROUP = 0x7FE00000
_ENCRYPTED = 1
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_tag = cache(Tag)


@dataclass(frozen=True, eq=False, repr=False)
class File:
    """A file on disk or in a zip. Its name may be the patient's, so it is never shown."""

    path: PurePath
    open: Callable[[], IO[bytes]]


@contextmanager
def quietly() -> Iterator[None]:
    """Keep pydicom from warning of odd header values, since it quotes them."""
    was_disabled, pydicom.config.logger.disabled = pydicom.config.logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        pydicom.config.logger.disabled = was_disabled


@contextmanager
def files_of(path: Path) -> Iterator[list[File]]:
    """The files below a folder or DICOMDIR, or in a zip; for any other file, that file and then those beside it."""
    if is_slice_file(path):
        yield files_at([path]) + files_at(other for other in path.parent.iterdir() if other != path)
    elif path.is_file() and path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            yield [File(PurePath(member.filename), partial(archive.open, member)) for member in _members(archive)]
    else:
        yield files_at((path.parent if path.is_file() else path).rglob("*"))


def is_slice_file(path: Path) -> bool:
    """Whether `path` names one file of a series, and not a whole collection."""
    return path.is_file() and path.suffix.lower() != ".zip" and path.stem.upper().rstrip(".") != "DICOMDIR"


def files_at(paths: Iterable[Path]) -> list[File]:
    found = list(islice(paths, MAX_FILES + 1))
    _check_count(len(found))
    return [File(path, partial(_open, path)) for path in sorted(found) if path.is_file()]


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _check_count(count: int) -> None:
    if count > MAX_FILES:
        raise InputError(f"There are too many files: more than {MAX_FILES:,}. Give the folder of one series.")


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    members = [member for member in archive.infolist() if not member.is_dir()]
    _check_count(len(members))
    # zipfile never yields more than the size that a member declares.
    if sum(member.file_size for member in members) > MAX_ARCHIVE_BYTES:
        raise InputError(
            f"The zip is too large: it unpacks to more than {MAX_ARCHIVE_BYTES / 1e9:g} GB. Zip one series alone."
        )
    if any(name.anchor or ".." in name.parts for name in (PureWindowsPath(member.filename) for member in members)):
        raise InputError("The zip names files outside its own folder, which is unsafe. Zip the series again.")
    # Windows packs large folders as Deflate64, which zipfile lacks.
    if any(member.flag_bits & _ENCRYPTED or member.compress_type not in _ZIP_METHODS for member in members):
        raise InputError("The zip needs a password or is packed in a rare way. Unpack it, and give the folder.")
    return members


def is_dicom(path: Path) -> bool:
    with suppress(OSError, EOFError, zlib.error), path.open("rb") as file:
        return _starts_as_dicom(gunzipped(file))
    return False


def _starts_as_dicom(stream: BufferedIOBase) -> bool:
    start = stream.read(134)
    # Old archives leave the preamble out. Either way the first element is of group 2 or 8.
    return start.removeprefix(start[:128] + b"DICM")[:2] in (b"\x02\x00", b"\x08\x00")


def read_dataset(file: File, tags: Sequence[str] | None = None, *, pixels: bool = False) -> Dataset | None:
    """A file's elements, or those of `tags`; None if it is no DICOM file."""
    end = _PIXEL_GROUP + (0x10000 if pixels else 0)

    def is_past_what_is_wanted(tag: int, _type: str | None, _length: int) -> bool:
        # An unfinished download may go on in zeros, which would pass for millions of empty elements.
        return not 0 < int(tag) < end

    with file.open() as stored:
        stream = gunzipped(stored)
        if not _starts_as_dicom(stream):
            return None
        stream.seek(0)
        wanted: list[BaseTag | int] | None = None if tags is None else [_tag(keyword) for keyword in tags]
        dataset = read_partial(cast(BinaryIO, stream), is_past_what_is_wanted, force=True, specific_tags=wanted)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = dataset.original_encoding
        explicit = ExplicitVRLittleEndian if little else ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian if implicit else explicit
    return dataset
