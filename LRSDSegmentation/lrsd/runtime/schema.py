"""The names under which values are stored, apart from the names that the code gives them.

Renaming a class or a field changes only its line in a schema. Changing what is stored takes a migration.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from lrsd.organs import Code, Organ
from lrsd.settings import Settings


@dataclass(frozen=True)
class Record:
    """How one dataclass is stored."""

    name: str
    """Tells it from the others, where a field may hold one of several classes."""
    attributes: Mapping[str, str]
    """The field that each stored key fills."""


Schema = Mapping[type, Record]


def record(name: str, keys: str, /, **renamed: str) -> Record:
    """`keys` are stored under their fields' names. A keyword is a stored key, and its value the field's name."""
    return Record(name, {key: key for key in keys.split()} | renamed)


def own_record(cls: Any) -> Record:  # noqa: ANN401 (a dataclass)
    """The code's own names, for what never outlives the code that wrote it."""
    return Record(cls.__name__, {field.name: field.name for field in fields(cls) if field.init})


ORGAN: Schema = {
    Code: record("Code", "scheme value meaning"),
    Organ: record("Organ", "name title window healthy_hu labels lesion_labels lesion_hu code side colour extent"),
}
SETTINGS: Schema = {
    Settings: record("Settings", "method evidence registration solver atlas shape_prior deformation_prior iterations"),
}
