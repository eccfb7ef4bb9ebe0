"""Work kept on disk, so that training resumes where it stopped and folds share what they have in common."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from lrsd import storage
from lrsd.errors import ModelError

T = TypeVar("T")

_RECIPE = 1
"""Raise this when training changes, so that no one resumes from work done the old way."""


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr((_RECIPE, parts)).encode()).hexdigest()[:24]


def remembered(path: Path, kind: Any, compute: Callable[[], T]) -> T:  # noqa: ANN401 (a type hint)
    """The value of type `kind` kept at `path`, computed first if it is missing or damaged."""
    with suppress(ModelError):
        return storage.load(kind, path, kind="cache", version=_RECIPE, error=ModelError)
    value = compute()
    path.parent.mkdir(parents=True, exist_ok=True)
    storage.save(value, path, kind="cache", version=_RECIPE, compression=0)
    return value
