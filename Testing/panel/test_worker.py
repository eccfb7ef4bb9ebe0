"""The worker's loop and its messages, in this process."""

import gc
import io
import json
import os
import random
import zipfile

import numpy as np
import pytest

from lrsd.imaging.scan import Scan
from lrsd.pipeline import Search
from lrsd.worker import messages
from lrsd.worker.jobs import Worker
from support import scans

ODD_VALUES = [
    None,
    True,
    -1,
    10**30,
    1e308,
    float("nan"),
    "",
    "\0",
    "end",
    [],
    [[]],
    {},
    {"$array": 0},
    {"$class": "Pause"},
]


class Conversation:
    def __init__(self, folder):
        self.worker, (self.requests, self.replies) = Worker(folder), messages.mailboxes(folder)
        self.folder = folder

    def ask(self, request, spoil=None):
        self.requests.post(request)
        if spoil:
            (path,) = self.folder.glob("request.*")
            path.write_bytes(spoil(path.read_bytes()))
        self.worker.answer()
        return [self.replies.take() for _ in iter(self.replies.waiting, False)]


@pytest.fixture
def conversation(tmp_path):
    return Conversation(tmp_path)


def with_odd_value(rng, stored):
    """The message with one value of its JSON replaced."""
    spoilt = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(stored)) as source, zipfile.ZipFile(spoilt, "w") as target:
        holder = contents = json.loads(source.read("contents.json"))
        key = "value"
        while isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.85:
            holder = holder[key]
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = rng.choice(ODD_VALUES)
        for name in source.namelist():
            target.writestr(name, json.dumps(contents) if name == "contents.json" else source.read(name))
    return spoilt.getvalue()


def with_odd_bytes(rng, stored):
    at = rng.randrange(len(stored))
    return stored[:at] + rng.randbytes(rng.randrange(4)) + stored[at + rng.choice([1, 4, len(stored)]) :]


@pytest.mark.parametrize("spoil", [with_odd_value, with_odd_bytes])
def test_a_spoilt_request_gets_a_plain_refusal_and_the_worker_goes_on(conversation, spoil):
    not_ct = Scan(scans.phantom_labels())
    requests = [
        messages.Start(not_ct, "label", messages.Choices(inside=((1.0, 2.0, 3.0),)), "first"),
        messages.Advance(2, "step"),
        messages.Move((np.zeros((2562, 3)),), "first"),
    ]
    rng = random.Random(0)
    for _ in range(int(os.environ.get("LRSD_FUZZ_ROUNDS", 150))):
        replies = conversation.ask(rng.choice(requests), lambda stored: spoil(rng, stored))
        last = [reply for reply in replies if not isinstance(reply, messages.Working)]
        assert all(isinstance(reply, messages.Refused) and not reply.trace for reply in last), last
    assert "no longer at hand" in conversation.ask(requests[1])[0].message
    assert not list(conversation.folder.iterdir())


def test_a_fault_of_ours_is_a_refusal_with_its_trace_for_the_log_alone(conversation, monkeypatch):
    monkeypatch.setattr("lrsd.api.start_searches", lambda *_, **__: 1 / 0)
    (reply,) = conversation.ask(messages.Start(Scan(scans.phantom()), "", messages.Choices(), "end"))
    assert "Traceback" in reply.trace and "Traceback" not in reply.message


def test_the_worker_holds_one_search_at_most_without_waiting_for_the_collector(conversation, patient):
    def searches():
        return sum(isinstance(each, Search) for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = searches()
        for _ in range(2):
            conversation.ask(messages.Start(Scan(patient.scan), "", messages.Choices(), "step"))
            assert searches() == before + 1
        conversation.ask(messages.Forget())
        assert searches() == before
    finally:
        gc.enable()
