"""Trees of dataclasses and arrays as one zip of JSON and `.npy` files. Nothing is pickled.

Type hints drive and check the reading. A field may be absent only if it has a default, which is how a format gains
a field while its older files still open.
"""

import json
import math
import os
import secrets
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from pathlib import Path
from tokenize import TokenError
from types import NoneType, UnionType
from typing import IO, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from lrsd.errors import LrsdError

T = TypeVar("T")

MAX_BYTES = 8 << 30
"""The most that a file may unpack to."""
MAX_JSON_BYTES = 32 << 20

_CONTENTS = "contents.json"
_CLASS = "$class"
_ARRAY = "$array"
_NUMBERS = "biuf"
_DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, OSError, RuntimeError),  # the archive
    *(SyntaxError, TokenError),  # an array's header
    *(ValueError, TypeError, LookupError, OverflowError),  # the contents
)


def save(value: object, target: Path | IO[bytes], *, kind: str, version: int, compression: int = 1) -> None:
    """Write `value`; equal values give equal bytes. A path holds the old file or the whole new one, come what may.

    `kind` is a noun for messages, such as "model". `compression` is zlib's level: 0 stores, 1 is quick.
    """
    if isinstance(target, Path):
        with replacing(target) as partial, partial.open("wb") as file:
            save(value, file, kind=kind, version=version, compression=compression)
        return
    arrays: list[np.ndarray] = []
    contents = json.dumps({"kind": kind, "version": version, "value": _encode(value, arrays)})
    with ZipFile(target, "w", ZIP_DEFLATED if compression else ZIP_STORED, compresslevel=compression) as archive:
        # Members opened by name carry a fixed date, unlike those of `writestr`.
        with archive.open(_CONTENTS, "w") as member:
            member.write(contents.encode())
        for number, array in enumerate(arrays):
            archive.compression = ZIP_DEFLATED if _worth_packing(array, compression) else ZIP_STORED
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array, order="C"), version=(1, 0), allow_pickle=False)


def load(cls: type[T], source: Path | IO[bytes], *, kind: str, version: int, error: type[LrsdError]) -> T:
    """Read what `save` wrote, in this `version` of the format or an earlier one. Anything else raises `error`."""
    name = f"“{source}”" if isinstance(source, Path) else f"The stored {kind}"
    try:
        with ZipFile(source) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise error(f"{name} unpacks to more than {MAX_BYTES >> 30} GB, which no {kind} file does.")
            if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in archive.infolist()):
                raise ValueError("unknown compression")
            if archive.getinfo(_CONTENTS).file_size > MAX_JSON_BYTES:
                raise ValueError("its list of contents is too long")
            contents = json.loads(archive.read(_CONTENTS))
            reader = _Reader(archive)
            found = reader.read(str, contents["kind"], "kind")
            if found != kind:
                raise error(f"{name} is a {found[:40]} file. Choose a {kind} file.")
            if reader.read(int, contents["version"], "version") > version:
                raise error(
                    f"{name} is in a later format ({contents['version']}) than this release reads ({version}). "
                    "Update LRSDSegmentation."
                )
            return reader.read(cls, contents["value"], kind)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as cause:
        raise error(f"{name} cannot be opened: {cause.strerror}. Check the path of the {kind} file.") from cause
    except _DAMAGE as cause:
        raise error(f"{name} is damaged or is no {kind} file ({str(cause)[:200]}). Use an intact copy.") from cause


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path beside `path` to write to. It takes the place of `path` once it is whole and on the disk."""
    partial = path.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        yield partial
        flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Wait until a file is on the disk. Windows does that only for one that is open for writing."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _worth_packing(array: np.ndarray, compression: int) -> bool:
    """At the fastest level, noise such as a CT's is stored as it is: packing it takes seconds and saves little."""
    if compression != 1 or array.nbytes < 1 << 20:
        return compression > 0
    sample = b"".join(array.flat[start : start + 2048].tobytes() for start in range(0, array.size, array.size // 31))
    return len(zlib.compress(sample, 1)) < len(sample) / 3


def _encode(value: object, arrays: list[np.ndarray]) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in _NUMBERS:
        arrays.append(value)
        return {_ARRAY: len(arrays) - 1}
    if isinstance(value, tuple | list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _encode(item, arrays) for key, item in value.items()}
    if is_dataclass(value):
        stored = {field.name: _encode(getattr(value, field.name), arrays) for field in fields(value) if field.init}
        return {_CLASS: type(value).__name__, **stored}
    raise TypeError(f"a {type(value).__name__} cannot be stored")


@cache
def _field_types(cls: Any) -> dict[str, Any]:  # noqa: ANN401
    hints = get_type_hints(cls)
    return {field.name: hints[field.name] for field in fields(cls) if field.init}


class _Reader:
    """Turns the JSON of one archive back into values. What does not match its type hint raises a ValueError."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._arrays: dict[int, np.ndarray] = {}

    def read(self, hint: Any, stored: Any, where: str) -> Any:  # noqa: ANN401
        origin, arguments = get_origin(hint) or hint, get_args(hint)
        if origin in (Union, UnionType):
            return self._either(arguments, stored, where)
        if origin is Literal and any(stored == choice and type(stored) is type(choice) for choice in arguments):
            return stored
        if origin in (NoneType, bool, int, str) and type(stored) is origin:
            return stored
        if origin is float and type(stored) in (int, float):
            return float(stored)
        if origin in (tuple, list, Sequence) and isinstance(stored, list):
            fixed = origin is tuple and ... not in arguments
            hints = arguments if fixed else arguments[:1] * len(stored)
            if len(hints) == len(stored):
                items = [self.read(*pair, where) for pair in zip(hints, stored, strict=True)]
                return items if origin is list else tuple(items)
        if isinstance(stored, dict):
            if origin is np.ndarray and stored.keys() == {_ARRAY}:
                return self._array(self.read(int, stored[_ARRAY], where))
            if origin in (dict, Mapping):
                return {
                    self.read(arguments[0], key, where): self.read(arguments[1], item, where)
                    for key, item in stored.items()
                }
            if is_dataclass(origin):
                return self._dataclass(origin, stored, where)
        raise ValueError(f"{where} has a value of the wrong kind")

    def _either(self, hints: tuple[Any, ...], stored: object, where: str) -> object:
        # The class's name counts only where there is a choice, so a stored class may otherwise be renamed.
        if isinstance(stored, dict) and sum(map(is_dataclass, hints)) > 1:
            hints = tuple(hint for hint in hints if not is_dataclass(hint) or hint.__name__ == stored.get(_CLASS))  # type: ignore[union-attr]
        complaints = []
        for hint in hints:
            try:
                return self.read(hint, stored, where)
            except ValueError as complaint:
                complaints.append(str(complaint))
        raise ValueError(max(complaints, key=len, default=f"{where} is of an unknown kind"))

    def _dataclass(self, cls: Any, stored: dict[str, object], where: str) -> object:  # noqa: ANN401
        hints = _field_types(cls)
        if unknown := stored.keys() - hints.keys() - {_CLASS}:
            raise ValueError(f"{where} has an unknown part, {min(unknown)!r}")
        for field in fields(cls):
            if field.init and field.name not in stored and field.default is field.default_factory is MISSING:
                raise ValueError(f"{where}.{field.name} is missing")
        return cls(
            **{name: self.read(hints[name], stored[name], f"{where}.{name}") for name in hints if name in stored}
        )

    def _array(self, number: int) -> np.ndarray:
        if number not in self._arrays:
            member = self._archive.getinfo(f"{number}.npy")
            with self._archive.open(member) as file:
                # The header is checked against the member's size first, since numpy allocates what it claims.
                if npy.read_magic(file) != (1, 0):
                    raise ValueError(f"array {number} is of an unknown version")
                shape, _, dtype = npy.read_array_header_1_0(file)
                if dtype.kind not in _NUMBERS or math.prod(shape) * dtype.itemsize != member.file_size - file.tell():
                    raise ValueError(f"array {number} does not match its header")
                file.seek(0)
                self._arrays[number] = npy.read_array(file, allow_pickle=False)
        return self._arrays[number]
