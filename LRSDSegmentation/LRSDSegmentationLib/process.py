"""The engine's worker, as a child of Slicer."""

import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

import lrsd
from lrsd.errors import LrsdError
from lrsd.worker import messages
from lrsd.worker.mailbox import hold_lifeline

Listener = Callable[[messages.Reply], None]

_POLL_MS = 20


class WorkerProcess:
    """Runs one job at a time. A job's listener hears exactly one last reply, unless the job is stopped."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._listener: Listener | None = None
        self._timer = qt.QTimer()
        self._timer.interval = _POLL_MS
        self._timer.connect("timeout()", self._poll)

    @property
    def busy(self) -> bool:
        return self._listener is not None

    @property
    def pid(self) -> int | None:
        """That of the launcher, while it runs; the interpreter is its child."""
        return self._process.pid if self._process is not None and self._process.poll() is None else None

    def start(self) -> None:
        """Have the worker running, so that its imports are done before the first job."""
        if self.pid is not None:
            return
        self.stop()
        python = shutil.which("PythonSlicer")
        if python is None:
            raise LrsdError(_("Slicer's own Python, PythonSlicer, was not found. Install Slicer again."))
        self._folder = Path(tempfile.mkdtemp(prefix="lrsd-", dir=slicer.app.temporaryPath))
        self._lifeline = hold_lifeline(self._folder)
        self._requests, self._replies = messages.mailboxes(self._folder)
        self._process = subprocess.Popen(
            [python, "-m", "lrsd.worker", str(self._folder)],
            cwd=Path(lrsd.__file__).parents[1],
            # What a killed job leaves in the temporary folder then goes with ours.
            env=os.environ | {"TMPDIR": str(self._folder)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def ask(self, request: messages.Request, listener: Listener) -> None:
        if self.busy:
            raise LrsdError(_("Another run is under way. Wait for it, or cancel it."))
        self.start()
        self._requests.post(request)
        self._listener = listener
        self._timer.start()

    def tell(self, request: messages.Pause | messages.Forget) -> None:
        if self.pid is not None:
            self._requests.post(request)

    def wait(self) -> None:
        """Block until the job is over."""
        while self.busy:
            time.sleep(_POLL_MS / 1000)
            self._poll()

    def stop(self) -> None:
        """End the job, the worker and all its children, and delete their files."""
        self._finish()
        if self._process is None:
            return
        process, self._process = self._process, None
        _killTree(process)
        self._lifeline.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _finish(self) -> None:
        self._listener = None
        self._timer.stop()

    def _poll(self) -> None:
        alive = self.pid is not None
        while (listener := self._listener) is not None and (self._replies.waiting() or not alive):
            reply = self._take()
            if isinstance(reply, messages.Last):
                self._finish()
            listener(reply)
            alive = alive or self.pid is not None

    def _take(self) -> messages.Reply:
        if self._replies.waiting():
            try:
                reply = self._replies.take()
            except LrsdError as error:
                logging.error("%s", error)
            else:
                if isinstance(reply, messages.Refused) and reply.trace:
                    logging.error("%s", reply.trace)
                return reply
        with suppress(OSError):
            logging.error("The worker's last output:\n%s", (self._folder / "log").read_text(errors="replace")[-2000:])
        self.stop()
        return messages.Refused(
            _(
                "The background process stopped, perhaps for lack of memory or disk space. "
                "No result was changed. Try again."
            )
        )


def _killTree(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        if process.poll() is None:
            command = ["taskkill", "/T", "/F", "/PID", str(process.pid)]
            subprocess.run(command, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a group of zombies
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
