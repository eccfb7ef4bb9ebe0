"""The worker's loop and its messages, in this process."""

import gc
import os
import random

import numpy as np
import pytest

from lrsd.io.scan import Scan
from lrsd.pipeline.runner import Search
from lrsd.worker import messages
from lrsd.worker.jobs import Worker
from support import damage, scans

FUZZ_ROUNDS = int(os.environ.get("LRSD_FUZZ_ROUNDS", "1500")) // 10


class Conversation:
    def __init__(self, folder):
        self.worker, (self.requests, self.replies) = Worker(folder), messages.mailboxes(folder)
        self.folder = folder

    def ask(self, request, corrupt=None):
        self.requests.post(request)
        if corrupt:
            (path,) = self.folder.glob("request.*")
            path.write_bytes(corrupt(path.read_bytes()))
        self.worker.answer()
        return [self.replies.take() for _ in iter(self.replies.waiting, False)]


@pytest.fixture
def conversation(tmp_path):
    return Conversation(tmp_path)


@pytest.mark.parametrize("corrupt", [damage.with_value_changed, damage.with_bytes_changed])
def test_a_damaged_request_gets_a_plain_refusal_and_the_worker_goes_on(conversation, corrupt):
    not_ct = Scan(scans.phantom_labels())
    requests = [
        messages.Start(not_ct, "label", messages.Choices(inside=((1.0, 2.0, 3.0),)), "first"),
        messages.Advance(2, "step"),
        messages.Pin(0, ((1.0, 2.0, 3.0),)),
        messages.Drag(0, (1.0, 2.0, 3.0), (1.0, 2.0, 9.0), 20.0),
        messages.Move((np.zeros((2562, 3)),), "first"),
    ]
    rng = random.Random(0)
    for _ in range(FUZZ_ROUNDS):
        replies = conversation.ask(rng.choice(requests), lambda stored: corrupt(stored, rng))
        last = [reply for reply in replies if not isinstance(reply, messages.Working)]
        assert all(isinstance(reply, messages.Refused) and not reply.trace for reply in last), last
    assert "no longer at hand" in conversation.ask(requests[1])[0].message
    assert not list(conversation.folder.iterdir())


def test_a_fault_of_ours_is_a_refusal_with_its_trace_for_the_log_alone(conversation, monkeypatch):
    monkeypatch.setattr("lrsd.api.first_step", lambda *_, **__: 1 / 0)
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
