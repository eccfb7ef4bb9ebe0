"""Where cases are worked on: in local processes or on a Dask cluster, behind one `concurrent.futures.Executor`.

Either way a job outlives a worker that dies, so it must be safe to run twice. Its function must be importable.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from lrsd.errors import InputError, LrsdError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

P = ParamSpec("P")
T = TypeVar("T")

MOST_WORKERS_BY_DEFAULT = 4
"""A worker may take 2 GB, and laptops have more cores than they have memory for."""
_TRIES = 2
_CONNECT_SECONDS = 10
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


class WorkerDiedError(LrsdError):
    """A job ended every process that tried it, or its cluster went away."""


def open_executor(scheduler: str | None = None, workers: int | None = None) -> AbstractContextManager[Executor]:
    """The Dask cluster at the address `scheduler`, or else `workers` local processes of one thread each.

    Leaving the context cancels the jobs that wait. An exception also ends the local ones that run.
    """
    if workers is not None and scheduler is not None:
        raise InputError("A Dask cluster has its own workers. Give a scheduler or a number of workers, not both.")
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be at least 1, not {workers}.")
    if scheduler is not None:
        return _cluster(scheduler)
    return _LocalProcesses(workers or min(os.cpu_count() or 1, MOST_WORKERS_BY_DEFAULT))


def given_or_local(executor: Executor | None) -> AbstractContextManager[Executor]:
    """The caller's executor, which stays open, or else local processes."""
    return open_executor() if executor is None else nullcontext(executor)


@contextmanager
def _cluster(scheduler: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as cause:
        raise InputError('A scheduler needs Dask. Install it with: pip install "dask[distributed]"') from cause
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as cause:
        raise InputError(
            f"No Dask scheduler answers at “{scheduler}”. Give the address that `dask scheduler` printed."
        ) from cause
    with client:
        executor = client.get_executor(pure=False)
        try:
            yield executor
        except KilledWorker as cause:
            raise WorkerDiedError("Several of the cluster's workers died on one job. Give them more memory.") from cause
        except CancelledError as cause:
            raise WorkerDiedError("The scheduler went away. Start it, and run the same command to resume.") from cause
        finally:
            executor.shutdown(wait=False)


class _LocalProcesses(ThreadPoolExecutor):
    """Each thread drives a pool of one process. In a shared pool one death would fail every job."""

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self._context = multiprocessing.get_context("spawn")
        self._lifeline, self._held_end = self._context.Pipe(duplex=False)
        self._pools: dict[int, ProcessPoolExecutor] = {}

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return super().submit(self._in_process, fn, *args, **kwargs)

    def __exit__(self, failure: object, *_details: object) -> None:
        self.shutdown(wait=False, cancel_futures=True)
        if failure is not None:
            self._held_end.close()
        self.shutdown()
        for pool in self._pools.values():
            pool.shutdown()
        self._held_end.close()
        self._lifeline.close()

    def _in_process(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        thread = threading.get_ident()
        for _ in range(_TRIES):
            if self._held_end.closed:
                break
            if thread not in self._pools:
                self._pools[thread] = ProcessPoolExecutor(1, self._context, _start_worker, (self._lifeline,))
            try:
                return self._pools[thread].submit(fn, *args, **kwargs).result()
            except BrokenProcessPool:
                self._pools.pop(thread).shutdown()
        raise WorkerDiedError(
            "A worker process died twice on the same job. It may be out of memory: try fewer workers. "
            'A Python script must start its work under `if __name__ == "__main__":`.'
        )


def _start_worker(lifeline: "Connection") -> None:
    # Ctrl-C reaches the whole process group, and only the parent should answer it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(lifeline,), daemon=True).start()
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    # The caller's main module may have loaded BLAS before those variables were set.
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)


def _end_with(lifeline: "Connection") -> None:
    """End this process when the parent closes its end of the pipe, or dies."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)
