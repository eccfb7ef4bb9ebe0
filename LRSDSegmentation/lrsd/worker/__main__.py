"""`python -m lrsd.worker FOLDER` answers the requests posted in FOLDER until the holder of its lifeline goes."""

import faulthandler
import multiprocessing
import os
import shutil
import sys
import threading
from pathlib import Path

_OUTPUTS = (1, 2)


def main(folder: Path) -> None:
    # Slicer points this at its own ITK plug-ins, which crash the ITK that pip installs.
    os.environ.pop("ITK_AUTOLOAD_PATH", None)
    # Opened here and not by Slicer: the launcher would hold it open too, and Windows deletes no open file.
    with (folder / "log").open("wb") as log:
        for output in _OUTPUTS:
            os.dup2(log.fileno(), output)
    faulthandler.enable()

    from lrsd.worker.jobs import Worker

    threading.Thread(target=_end_with_parent, args=(folder,), daemon=True).start()
    Worker(folder).serve()


def _end_with_parent(folder: Path) -> None:
    from lrsd.worker.mailbox import hold_lifeline

    try:
        hold_lifeline(folder).close()
    finally:
        for child in multiprocessing.active_children():
            child.kill()
        for output in _OUTPUTS:
            os.close(output)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
