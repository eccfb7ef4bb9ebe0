"""Jobs for worker processes, which cannot import a test module."""

import os
import time
from pathlib import Path


def die_once(marker: Path):
    if not marker.exists():
        marker.touch()
        os._exit(9)
    return "survived"


def blas_threads():
    import numpy  # noqa: F401
    from threadpoolctl import threadpool_info

    return {library["num_threads"] for library in threadpool_info()}


def announce_and_sleep(marker: Path):
    marker.with_suffix(".new").write_text(str(os.getpid()))
    marker.with_suffix(".new").rename(marker)
    time.sleep(120)
