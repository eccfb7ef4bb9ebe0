"""A real Dask scheduler and two worker processes, all on the loopback address."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from support.waiting import wait_until

# Dask serves health checks even without its dashboard, and by default on every interface.
_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS")


@contextmanager
def cluster(folder):
    """Yields a client and the processes by name: "scheduler", "a" and "b"."""
    from distributed import Client

    with ExitStack() as stack:
        log = stack.enter_context((folder / "dask.log").open("w"))

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *_LOOPBACK]
            environment = os.environ | dict.fromkeys(_THREADS, "1") | {"DASK_TEMPORARY_DIRECTORY": str(folder)}
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=environment, stderr=log))
            stack.callback(process.kill)
            return process

        described = folder / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", described)
        wait_until(lambda: described.exists() and described.read_text().rstrip().endswith("}"))
        address = json.loads(described.read_text())["address"]
        workers = {name: start("worker", address, "--name", name, "--nthreads", "1", "--no-nanny") for name in "ab"}
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield client, workers | {"scheduler": scheduler}
