"""What outputs call a scan: a volume file goes by its name, and DICOM by a code."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

from lrsd.errors import InputError
from lrsd.io.suffixes import PAIR_VOXELS, SCAN_SUFFIXES, is_volume_file, suffix_among

_CODE_DIGITS = 10
_CODE = re.compile(rf"case-[0-9a-f]{{{_CODE_DIGITS}}}(-\d+)?")


def case_label(path: Path | str) -> str:
    """A file's name without its suffix. One file of a DICOM series goes by its folder, as its own name may be a UID."""
    path = Path(path).absolute()
    if suffix := suffix_among(path, SCAN_SUFFIXES + (PAIR_VOXELS if is_volume_file(path) else ())):
        return path.name[: -len(suffix)]
    return (path.parent if path.is_file() else path).resolve().name


def default_label(path: Path | str, *, keep_names: bool = False) -> str:
    """The `case_label` of a volume file, and for DICOM a code such as `case-3fa91c07be`, which no renaming changes."""
    path = Path(path)
    if keep_names or not needs_code(path):
        return case_label(path)
    from lrsd.io.dicom.names import content_digest

    return f"case-{content_digest(path)[:_CODE_DIGITS]}"


def shown_name(path: Path) -> str:
    """What a refusal calls a file or a DICOM scan."""
    return default_label(path) if needs_code(path) else path.name


def needs_code(path: Path) -> bool:
    """Whether the scan may be DICOM. No rule can tell a patient's name from a harmless one, so none is tried."""
    try:
        return not is_volume_file(path)
    except OSError:
        return True


def is_code(label: str) -> bool:
    return _CODE.fullmatch(label) is not None


def unused_name(name: str, taken: set[str]) -> str:
    """`name`, or else `name-2` and so on. It is added to `taken`, which holds names in lower case."""
    numbered = chain([name], (f"{name}-{number}" for number in count(2)))
    name = next(each for each in numbered if each.casefold() not in taken)
    taken.add(name.casefold())
    return name


def without_paths(message: str, paths: Iterable[Path], label: str) -> str:
    """A refusal with `label` wherever it quotes one of these paths or files."""
    for path in paths:
        message = message.replace(str(path), label)
        if path.suffix:  # A bare name, such as CT, may be a word of the message.
            message = message.replace(path.name, label)
    return message


@contextmanager
def hiding_paths(paths: Iterable[Path], label: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(without_paths(str(error), paths, label)) from None
