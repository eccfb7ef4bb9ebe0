"""Trees of dataclasses and arrays as one zip of JSON and `.npy` files. Nothing is pickled.

Type hints drive and check the reading. A file of an earlier version passes through the migrations first.
"""

import json
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from tokenize import TokenError
from types import NoneType, UnionType
from typing import IO, Any, Generic, Literal, TypeVar, Union, get_args, get_origin, get_type_hints
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from lrsd.errors import LrsdError
from lrsd.runtime.files import replacing
from lrsd.runtime.schema import Record, Schema, own_record

T = TypeVar("T")
Migration = Callable[[Any], Any]
"""From one version's tree of dicts, lists and arrays to the next one's. It knows stored names, and no class."""

MAX_BYTES = 8 << 30
"""The most that a file may unpack to."""
MAX_JSON_BYTES = 32 << 20

CLASS = "$class"
"""The key that holds a record's name."""
_CONTENTS = "contents.json"
_ARRAY = "$array"
_NUMBERS = "biuf"
_DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, OSError, RuntimeError),  # the archive
    *(SyntaxError, TokenError),  # an array's header
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError),  # the contents
)


@dataclass(frozen=True)
class Format(Generic[T]):
    """One kind of stored file."""

    kind: str
    """A noun for messages, such as "model"."""
    holds: type[T]
    error: type[LrsdError]
    schema: Schema | None = None
    """Every class that the file may hold. Caches and messages, which no other release reads, need none."""
    migrations: tuple[Migration, ...] = ()
    """The first leads from version 1 to 2, and so on."""
    compression: int = 1
    """zlib's level: 0 stores, 1 is quick."""

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def save(self, value: T, target: Path | IO[bytes]) -> None:
        """Equal values give equal bytes. A path holds the old file or the whole new one, come what may."""
        if isinstance(target, Path):
            with replacing(target) as partial, partial.open("wb") as file:
                self.save(value, file)
            return
        arrays: list[np.ndarray] = []
        contents = json.dumps({"kind": self.kind, "version": self.version, "value": self._encode(value, arrays)})
        level = self.compression
        with ZipFile(target, "w", ZIP_DEFLATED if level else ZIP_STORED, compresslevel=level) as archive:
            # Members opened by name carry a fixed date, unlike those of `writestr`.
            with archive.open(_CONTENTS, "w") as member:
                member.write(contents.encode())
            for number, array in enumerate(arrays):
                archive.compression = ZIP_DEFLATED if _worth_packing(array, level) else ZIP_STORED
                with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, np.asarray(array, order="C"), version=(1, 0), allow_pickle=False)

    def load(self, source: Path | IO[bytes]) -> T:
        """Read a file of this version or an earlier one. Anything else raises `error`."""
        kind, error = self.kind, self.error
        name = f"“{source}”" if isinstance(source, Path) else f"The stored {kind}"
        try:
            with ZipFile(source) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise error(f"{name} unpacks to more than {MAX_BYTES >> 30} GB, which no {kind} file does.")
                contents = _contents(archive)
                if (found := self._decode(str, contents["kind"], "kind")) != kind:
                    raise error(f"{name} is a {found[:40]} file. Choose a {kind} file.")
                if (version := self._decode(int, contents["version"], "version")) > self.version:
                    raise error(
                        f"{name} is in a later format ({version}) than this release reads ({self.version}). "
                        "Update LRSDSegmentation."
                    )
                if version < 1:
                    raise ValueError("its version is unknown")
                tree = _with_arrays(contents["value"], cache(lambda number: _array(archive, number)))
            for migrate in self.migrations[version - 1 :]:
                tree = migrate(tree)
            return self._decode(self.holds, tree, kind)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as cause:
            raise error(f"{name} cannot be opened: {cause.strerror}. Check the path of the {kind} file.") from cause
        except _DAMAGE as cause:
            raise error(f"{name} is damaged or is no {kind} file ({str(cause)[:200]}). Use an intact copy.") from cause

    def _record(self, cls: Any) -> Record:  # noqa: ANN401 (a dataclass)
        if self.schema is None:
            return own_record(cls)
        if cls not in self.schema or set(self.schema[cls].attributes.values()) != _field_types(cls).keys():
            raise TypeError(f"the schema of a {self.kind} lacks {cls.__name__} or one of its fields")
        return self.schema[cls]

    def _encode(self, value: object, arrays: list[np.ndarray]) -> object:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind in _NUMBERS:
            arrays.append(value)
            return {_ARRAY: len(arrays) - 1}
        if isinstance(value, tuple | list):
            return [self._encode(item, arrays) for item in value]
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {key: self._encode(item, arrays) for key, item in value.items()}
        if is_dataclass(value):
            record = self._record(type(value))
            stored = {key: self._encode(getattr(value, name), arrays) for key, name in record.attributes.items()}
            return {CLASS: record.name, **stored}
        raise TypeError(f"a {type(value).__name__} cannot be stored")

    def _decode(self, hint: Any, stored: Any, where: str) -> Any:  # noqa: ANN401
        """What does not match its type hint raises a ValueError."""
        origin, arguments = get_origin(hint) or hint, get_args(hint)
        if origin in (Union, UnionType):
            return self._either(arguments, stored, where)
        if origin is Literal and any(type(stored) is type(choice) and stored == choice for choice in arguments):
            return stored
        if origin in (NoneType, bool, int, str, np.ndarray) and type(stored) is origin:
            return stored
        if origin is float and type(stored) in (int, float):
            return float(stored)
        if origin in (tuple, list, Sequence) and isinstance(stored, list):
            fixed = origin is tuple and ... not in arguments
            hints = arguments if fixed else arguments[:1] * len(stored)
            if len(hints) == len(stored):
                items = [self._decode(*pair, where) for pair in zip(hints, stored, strict=True)]
                return items if origin is list else tuple(items)
        if isinstance(stored, dict):
            if origin in (dict, Mapping):
                return {
                    self._decode(arguments[0], key, where): self._decode(arguments[1], item, where)
                    for key, item in stored.items()
                }
            if is_dataclass(origin):
                return self._dataclass(origin, stored, where)
        raise ValueError(f"{where} has a value of the wrong kind")

    def _either(self, hints: tuple[Any, ...], stored: object, where: str) -> object:
        if isinstance(stored, dict) and sum(map(is_dataclass, hints)) > 1:
            name = stored.get(CLASS)
            hints = tuple(hint for hint in hints if not is_dataclass(hint) or self._record(hint).name == name)
        complaints = []
        for hint in hints:
            try:
                return self._decode(hint, stored, where)
            except ValueError as complaint:
                complaints.append(str(complaint))
        raise ValueError(max(complaints, key=len, default=f"{where} is of an unknown kind"))

    def _dataclass(self, cls: Any, stored: dict[str, object], where: str) -> object:  # noqa: ANN401
        attributes, hints = self._record(cls).attributes, _field_types(cls)
        if unknown := stored.keys() - attributes.keys() - {CLASS}:
            raise ValueError(f"{where} has an unknown part, {min(unknown)!r}")
        required = {field.name for field in fields(cls) if field.default is field.default_factory is MISSING}
        values = {}
        for key, name in attributes.items():
            if key in stored:
                values[name] = self._decode(hints[name], stored[key], f"{where}.{key}")
            elif name in required:
                raise ValueError(f"{where}.{key} is missing")
        return cls(**values)


def _worth_packing(array: np.ndarray, compression: int) -> bool:
    """At the fastest level, noise such as a CT's is stored as it is: packing it takes seconds and saves little."""
    if compression != 1 or array.nbytes < 1 << 20:
        return compression > 0
    sample = b"".join(array.flat[start : start + 2048].tobytes() for start in range(0, array.size, array.size // 31))
    return len(zlib.compress(sample, 1)) < len(sample) / 3


@cache
def _field_types(cls: Any) -> dict[str, Any]:  # noqa: ANN401
    hints = get_type_hints(cls)
    return {field.name: hints[field.name] for field in fields(cls) if field.init}


def _contents(archive: ZipFile) -> Any:  # noqa: ANN401 (JSON)
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in archive.infolist()):
        raise ValueError("unknown compression")
    if archive.getinfo(_CONTENTS).file_size > MAX_JSON_BYTES:
        raise ValueError("its list of contents is too long")
    return json.loads(archive.read(_CONTENTS))


def _with_arrays(stored: object, array: Callable[[int], np.ndarray]) -> object:
    if isinstance(stored, list):
        return [_with_arrays(item, array) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if stored.keys() == {_ARRAY} and type(stored[_ARRAY]) is int:
        return array(stored[_ARRAY])
    return {key: _with_arrays(item, array) for key, item in stored.items()}


def _array(archive: ZipFile, number: int) -> np.ndarray:
    member = archive.getinfo(f"{number}.npy")
    with archive.open(member) as file:
        # The header is checked against the member's size first, since numpy allocates what it claims.
        if npy.read_magic(file) != (1, 0):
            raise ValueError(f"array {number} is of an unknown version")
        shape, _, dtype = npy.read_array_header_1_0(file)
        if dtype.kind not in _NUMBERS or math.prod(shape) * dtype.itemsize != member.file_size - file.tell():
            raise ValueError(f"array {number} does not match its header")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
