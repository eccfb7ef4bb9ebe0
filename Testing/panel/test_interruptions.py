"""Runs that are cut short leave no node, process or file, and say what happened."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest
import slicer

from lrsd.worker import messages
from slicer_host.processes import ended
from support import phantoms
from support.waiting import wait_until

IDLE_FILES = {"lifeline", "lifeline-journal", "log"}


def cancel(clinician):
    clinician.press("segmentButton")


def close_scene(_clinician):
    slicer.mrmlScene.Clear()


def delete_scan(clinician):
    slicer.mrmlScene.RemoveNode(clinician.session.volume)


def switch_scan(clinician):
    clinician.choose("volumeSelector", clinician.named("Other"))


def kill_worker(clinician):
    clinician.workers()[0].kill()


@pytest.mark.parametrize(
    ("interrupt", "said"),
    [
        (cancel, "Cancelled"),
        (close_scene, "scene was closed"),
        (delete_scan, "scan was deleted"),
        (switch_scan, "Another scan"),
        (kill_worker, "process stopped"),
    ],
)
def test_an_interrupted_run_leaves_nothing_behind(clinician, patient, interrupt, said):
    clinician.load(phantoms.scan().volume, "Other")
    clinician.load(patient.scan)
    before = clinician.node_ids()
    clinician.press("segmentButton", wait=False)
    clinician.host.wait(lambda: clinician.named("Contour") or not clinician.session.worker.busy)
    (worker,) = clinician.workers()
    interrupt(clinician)
    clinician.wait()
    assert said in clinician.ui.segmentMessage.text and clinician.ui.segmentButton.text == "Segment"
    assert clinician.node_ids() <= before
    assert set(clinician.temporary_files()) <= IDLE_FILES
    wait_until(partial(ended, worker))


def test_the_worker_starts_with_the_panel_and_ends_with_it(clinician, restart):
    again = restart()
    wait_until(again.workers)
    (worker,) = again.workers()
    again.widget.cleanup()
    assert again.temporary_files() == []
    wait_until(partial(ended, worker))
    restart()


def test_the_worker_ends_and_tidies_up_when_its_parent_is_killed(tmp_path):
    parent = """
import subprocess, sys, time
from pathlib import Path
from lrsd.worker import mailbox
from lrsd.worker import messages

folder = Path(sys.argv[1])
lifeline = mailbox.hold_lifeline(folder)
worker = subprocess.Popen([sys.executable, "-m", "lrsd.worker", folder])
requests, replies = messages.mailboxes(folder)
requests.post(messages.Advance(0, "end"))
while not replies.waiting():
    time.sleep(0.05)
print(worker.pid, flush=True)
time.sleep(600)
"""
    (folder := tmp_path / "worker").mkdir()
    environment = os.environ | {"PYTHONPATH": str(Path(messages.__file__).parents[2])}
    with subprocess.Popen([sys.executable, "-c", parent, folder], stdout=subprocess.PIPE, env=environment) as process:
        worker = psutil.Process(int(process.stdout.readline()))
        assert not ended(worker)
        process.kill()
    wait_until(partial(ended, worker))
    assert not folder.exists()
