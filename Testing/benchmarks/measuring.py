"""What the benchmarks of whole commands share: their options, the clock and memory gauge, and the report."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from lrsd.runtime.tables import Table

LRSD = (sys.executable, "-m", "lrsd")
_SAMPLE_SECONDS = 0.02
_SAMPLES_BETWEEN_CENSUSES = 25


@dataclass
class Run:
    seconds: float
    memory: list[tuple[float, float]]
    """Seconds since the start, and the resident GB of the process and all its children."""

    @property
    def peak_gb(self):
        return max((gigabytes for _, gigabytes in self.memory), default=0.0)


def parser(docstring, name):
    options = argparse.ArgumentParser(description=docstring, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared" / "data")
    options.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / f"lrsd-{name}")
    return options


def timed(*command):
    """Run a command in a new process, which must succeed."""
    with tempfile.TemporaryFile() as output:
        start, memory = time.perf_counter(), []
        process = psutil.Popen([str(word) for word in command], stdout=output, stderr=subprocess.STDOUT)
        family = [process]
        while process.poll() is None:
            with suppress(psutil.Error):
                if len(memory) % _SAMPLES_BETWEEN_CENSUSES == 0:
                    family = [process, *process.children(recursive=True)]
            memory.append((time.perf_counter() - start, sum(map(_resident, family)) / 1e9))
            time.sleep(_SAMPLE_SECONDS)
        seconds = time.perf_counter() - start
        if process.returncode:
            output.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{output.read().decode(errors='replace')[-3000:]}")
    return Run(seconds, memory)


def _resident(process):
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


def publish(work, *parts):
    """Print the report as Markdown, and keep it in the work folder."""
    machine = f"{os.cpu_count()} cores, {platform.machine()}, {platform.system()}, Python {platform.python_version()}."
    text = "\n\n".join(part.markdown() if isinstance(part, Table) else part for part in (*parts, machine))
    (work / "report.md").write_text(text + "\n", encoding="utf-8")
    print(text)
