"""What a user says about a data set, beyond its path and the organ's label values."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lrsd.errors import InputError
from lrsd.io.key_file import check_key
from lrsd.io.label_names import label_list


@dataclass(frozen=True)
class Roles:
    """Labels other than the organ's, each by its name or its value."""

    lesion: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()


@dataclass(frozen=True)
class DatasetOptions:
    segment: str | None = None
    """The names of the organ's segments, with commas."""
    roles: Roles = Roles()
    keep_names: bool = False
    key: str | Path | None = None

    @classmethod
    def of(
        cls,
        segment: str | None,
        lesion_labels: Sequence[int],
        lesion_segments: Sequence[str],
        ignore_segments: Sequence[str],
        keep_names: bool,
        key: str | Path | None,
    ) -> "DatasetOptions":
        """From the arguments that `train`, `evaluate` and `cross_validate` share."""
        check_key(key)
        roles = Roles((*map(str, lesion_labels), *label_list(lesion_segments)), label_list(ignore_segments))
        if both := set(roles.lesion) & set(roles.ignored):
            raise InputError(f'The label "{min(both)}" is given both as lesion and as one to ignore. Choose one.')
        return cls(segment, roles, keep_names, key)
