import io
import os
import random
import time
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytest

from lrsd.errors import ModelError
from lrsd.runtime import storage
from lrsd.runtime.schema import record
from support import damage

FUZZ_ROUNDS = int(os.environ.get("LRSD_FUZZ_ROUNDS", "1500"))


@dataclass(frozen=True)
class Start:
    name: str


@dataclass(frozen=True)
class Stop:
    name: str


@dataclass(frozen=True)
class Tree:
    array: np.ndarray
    place: tuple[float, float]
    messages: tuple[Start | Stop, ...]
    seconds: dict[str, float]
    level: Literal["good", "doubtful"]
    count: int | None = None


TREE = Tree(
    np.arange(24, dtype=np.float16).reshape(2, 3, 4).T, (1, 2.5), (Stop("肝"), Start("b")), {"a": 1.0}, "good", 3
)


def format_of(cls=Tree, kind="model", version=2):
    return storage.Format(kind, cls, ModelError, migrations=(lambda tree: tree,) * (version - 1))


def saved(value=TREE, kind="model", version=2):
    file = io.BytesIO()
    format_of(kind=kind, version=version).save(value, file)
    return file.getvalue()


def loaded(data, cls=Tree):
    return format_of(cls).load(io.BytesIO(data))


def test_a_tree_comes_back_as_it_was_saved():
    tree = loaded(saved())
    assert tree.array.dtype == np.float16
    assert np.array_equal(tree.array, TREE.array)
    assert vars(tree) | {"array": None} == vars(TREE) | {"array": None}


def test_equal_values_give_equal_bytes_at_any_time(monkeypatch):
    first = saved()
    monkeypatch.setattr(time, "time", lambda: 2e9)
    assert saved(loaded(first)) == saved(loaded(saved()))
    assert saved() == first


def test_masks_are_packed_and_noise_is_not():
    noise = np.random.default_rng(0).integers(-200, 200, 1 << 20, np.int16)
    assert len(saved(noise)) > noise.nbytes
    assert len(saved(np.sort(noise))) < noise.nbytes / 20
    assert np.array_equal(loaded(saved(noise), np.ndarray), noise)


def test_an_earlier_file_opens_without_the_fields_that_have_defaults():
    assert loaded(damage.with_contents(saved(version=1), lambda contents: contents["value"].pop("count"))).count is None


def test_a_class_and_its_fields_can_be_renamed_without_a_new_version():
    @dataclass(frozen=True)
    class Halt:
        title: str

    schema = {Start: record("Start", "name"), Halt: record("Stop", "", name="title")}
    renamed, file = storage.Format("model", tuple[Start | Halt, ...], ModelError, schema), io.BytesIO()
    data = saved(TREE.messages, version=1)
    assert renamed.load(io.BytesIO(data)) == (Halt("肝"), Start("b"))
    renamed.save((Halt("肝"), Start("b")), file)
    assert file.getvalue() == data


def test_a_field_that_the_schema_lacks_is_not_dropped_in_silence():
    with pytest.raises(TypeError, match="lacks Start or one of its fields"):
        storage.Format("model", Start, ModelError, {Start: record("Start", "")}).save(Start("a"), io.BytesIO())


@pytest.mark.parametrize(("version", "expected"), [(1, 40), (2, 30), (3, 3)])
def test_a_file_passes_through_the_migrations_after_its_version(version, expected):
    migrations = lambda array: array + 1, lambda array: array * 10
    current = storage.Format("model", np.ndarray, ModelError, migrations=migrations)
    assert current.load(io.BytesIO(saved(np.array([3]), version=version))) == [expected]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tree: tree.pop("level"), "model.level is missing"),
        (lambda tree: tree.update(level="fine"), "model.level has"),
        (lambda tree: tree.update(count=True), "model.count has"),
        (lambda tree: tree.update(count=1.5), "model.count has"),
        (lambda tree: tree.update(place=[1, 2, 3]), "model.place has"),
        (lambda tree: tree.update(extra=1), "unknown part, 'extra'"),
        (lambda tree: tree["messages"][0].update({"$class": "Pause"}), "unknown kind"),
    ],
)
def test_a_value_that_does_not_match_its_type_is_named(change, message):
    with pytest.raises(ModelError, match=message):
        loaded(damage.with_contents(saved(), lambda contents: change(contents["value"])))


def test_each_kind_of_wrong_file_has_its_own_message(tmp_path):
    for data, message in (
        (saved(version=3), r"later format \(3\)"),
        (saved(kind="result state"), "is a result state file. Choose a model file"),
        (b"", "damaged"),
    ):
        with pytest.raises(ModelError, match=message):
            loaded(data)
    with pytest.raises(ModelError, match="cannot be opened"):
        format_of().load(tmp_path / "absent")


@pytest.mark.parametrize(("descr", "shape"), [("|O", (1,)), ("<f8", (1 << 40,))])
def test_a_pickle_or_a_header_that_claims_terabytes_is_refused(descr, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": descr, "fortran_order": False, "shape": shape})
    with pytest.raises(ModelError, match="does not match its header"):
        loaded(damage.repacked(saved(), lambda members: members.update({"0.npy": header.getvalue() + bytes(8)})))


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(storage, "MAX_BYTES", 1000)
    with pytest.raises(ModelError, match="unpacks to more"):
        loaded(saved(np.zeros(1000)), np.ndarray)


def test_a_failed_save_leaves_the_earlier_file_and_nothing_else(tmp_path):
    path = tmp_path / "模型.lrsd"
    format_of().save(TREE, path)
    with pytest.raises(TypeError, match="cannot be stored"):
        format_of().save(np.array([object()]), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == saved()


def test_random_damage_is_refused_or_harmless():
    rng, data, refused = random.Random(0), saved(), 0
    for _ in range(FUZZ_ROUNDS):
        harm = rng.choice(damage.DAMAGES)
        try:
            tree = loaded(harm(data, rng))
        except ModelError:
            refused += 1
        else:
            assert harm is not damage.with_bytes_changed or saved(tree) == saved(loaded(data))
    assert refused > FUZZ_ROUNDS / 2
