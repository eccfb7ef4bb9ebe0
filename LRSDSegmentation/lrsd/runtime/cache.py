"""Work kept on disk, so that training resumes where it stopped and folds share what they have in common."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from lrsd.errors import ModelError
from lrsd.runtime.storage import Format

T = TypeVar("T")

_PACKAGE = Path(__file__).parents[1]
_NOT_TRAINING = ("api", "batch", "case", "cli", "evaluation", "export", "tools", "worker")


@cache
def engine_hash(without: tuple[str, ...] = ()) -> str:
    """A hash of this package's source, but for the modules named, so that no work is credited to other code."""
    sources = sorted(source.relative_to(_PACKAGE) for source in _PACKAGE.rglob("*.py"))
    kept = (source for source in sources if source.parts[0].removesuffix(".py") not in without)
    return hashlib.sha256(b"".join((_PACKAGE / source).read_bytes() for source in kept)).hexdigest()


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]


def key_of(*parts: object) -> str:
    """A name for what the present training code makes of `parts`."""
    return digest((engine_hash(_NOT_TRAINING), parts))


def remembered(path: Path, kind: Any, compute: Callable[[], T]) -> T:  # noqa: ANN401 (a type hint)
    """The value of type `kind` kept at `path`, computed first if it is missing or damaged."""
    cached: Format[T] = Format("cache", kind, ModelError, compression=0)
    with suppress(ModelError):
        return cached.load(path)
    value = compute()
    path.parent.mkdir(parents=True, exist_ok=True)
    cached.save(value, path)
    return value
