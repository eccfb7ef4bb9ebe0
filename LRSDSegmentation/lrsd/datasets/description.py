"""The dataset.json of a Decathlon or nnU-Net folder."""

import json
from dataclasses import dataclass
from pathlib import Path

from lrsd.errors import InputError
from lrsd.io.segments import Segment

_CREDITS = ("name", "description", "reference", "citation", "licence", "license")


@dataclass(frozen=True)
class Description:
    labels: tuple[Segment, ...] = ()
    channel: int = 0
    """Which of nnU-Net's image files is the CT."""
    credit: str = ""


def read_description(dataset: Path) -> Description:
    path = dataset / "dataset.json"
    if not path.is_file():
        return Description()
    try:
        fields = {key.strip().casefold(): value for key, value in json.loads(path.read_bytes()).items()}
        channels = fields.get("channel_names") or fields.get("modality")
        named_ct = channels.items() if isinstance(channels, dict) else ()
        return Description(
            labels=tuple(filter(None, (_segment(*pair) for pair in fields.get("labels", {}).items()))),
            channel=next((int(number) for number, name in named_ct if str(name).strip().upper() == "CT"), 0),
            credit="; ".join(f"{key}: {' '.join(str(fields[key]).split())}" for key in _CREDITS if fields.get(key)),
        )
    except json.JSONDecodeError as error:
        raise InputError(f"dataset.json is not valid JSON, at line {error.lineno}: {error.msg}.") from None
    except UnicodeDecodeError:
        raise InputError("dataset.json is not UTF-8 text. Save it as UTF-8.") from None
    except (AttributeError, OverflowError, TypeError, ValueError):
        raise InputError(
            'dataset.json is not laid out as the Decathlon\'s or nnU-Net\'s. Write "labels": {"liver": 1}, for one.'
        ) from None


def _segment(key: str, value: str | int | list[int]) -> Segment | None:
    """The Decathlon maps values to names, and nnU-Net names to a value or to a region of several."""
    if key.strip().isdigit():
        name, values = str(value), [int(key)]
    else:
        name, values = key, [int(each) for each in (value if isinstance(value, list) else [value])]
    return Segment(name, tuple(values)) if any(values) else None


def dataset_credit(dataset: Path) -> str:
    """What dataset.json says of the data's source and licence, for the model card."""
    return read_description(dataset if dataset.is_dir() else dataset.parent).credit
