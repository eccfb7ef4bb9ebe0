import os
import sys

import psutil
import pytest

from lrsd.errors import InputError
from lrsd.runtime.executors import WorkerDiedError, open_executor
from support import jobs
from support.waiting import wait_until


@pytest.fixture(scope="module")
def executor():
    with open_executor(workers=2) as executor:
        yield executor


def test_jobs_run_in_other_processes_and_come_back_in_order(executor):
    assert list(executor.map(pow, range(6), [2] * 6)) == [0, 1, 4, 9, 16, 25]
    assert executor.submit(os.getpid).result() != os.getpid()


def test_a_worker_has_one_thread(executor):
    assert executor.submit(jobs.blas_threads).result() == {1}


def test_an_error_in_a_job_reaches_the_caller(executor):
    with pytest.raises(ValueError, match="liver"):
        executor.submit(int, "liver").result()


def test_a_job_outlives_its_worker(executor, tmp_path):
    assert executor.submit(jobs.die_once, tmp_path / "died").result() == "survived"


def test_a_job_that_kills_every_worker_fails_alone(executor):
    deadly, others = executor.submit(os._exit, 9), [executor.submit(abs, -n) for n in range(4)]
    with pytest.raises(WorkerDiedError):
        deadly.result()
    assert [job.result() for job in others] == [0, 1, 2, 3]


def test_an_interruption_ends_the_workers_without_waiting_for_their_jobs(tmp_path):
    marker = tmp_path / "pid"
    with pytest.raises(KeyboardInterrupt), open_executor(workers=1) as executor:
        running, queued = (executor.submit(jobs.announce_and_sleep, marker) for _ in range(2))
        wait_until(marker.exists)
        raise KeyboardInterrupt
    assert not psutil.pid_exists(int(marker.read_text()))
    assert isinstance(running.exception(), WorkerDiedError)
    assert queued.cancelled()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"workers": 0}, "at least 1"), ({"scheduler": "tcp://127.0.0.1:1", "workers": 2}, "not both")],
)
def test_senseless_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        open_executor(**options)


def test_a_scheduler_without_dask_names_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"dask\[distributed\]"), open_executor("tcp://127.0.0.1:1"):
        pass
