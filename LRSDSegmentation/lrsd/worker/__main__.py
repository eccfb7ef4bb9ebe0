"""`python -m lrsd.worker FOLDER` answers the requests posted in FOLDER until the holder of its lifeline goes."""

import multiprocessing
import os
import shutil
import sys
import threading
from pathlib import Path

# Slicer points this at its own ITK plug-ins, which crash the ITK that pip installs.
os.environ.pop("ITK_AUTOLOAD_PATH", None)

from lrsd.worker.jobs import Worker
from lrsd.worker.mailbox import hold_lifeline


def end_with_parent(folder: Path) -> None:
    try:
        hold_lifeline(folder).close()
    finally:
        for child in multiprocessing.active_children():
            child.kill()
        # Windows cannot delete a file that is open, and these two are the log.
        os.close(1)
        os.close(2)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    threading.Thread(target=end_with_parent, args=(folder,), daemon=True).start()
    Worker(folder).serve()
