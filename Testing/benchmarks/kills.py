"""Kill `lrsd segment` and `lrsd correct` at random moments, and check that every result is whole afterwards.

    python Testing/benchmarks/kills.py [--kills 50] [--scan FILE]

Half of the kills fall anywhere in a run. The others wait for the draft to appear, and so fall into the writing.
Every third is a Ctrl-C.
"""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from lrsd.datasets.synthetic import synthetic_patient
from lrsd.export.folder import read_result
from lrsd.io.reading import write_volume
from lrsd.model.files import load_models
from support.result_checks import is_whole

LRSD = Path(sys.executable).with_name("lrsd")


def start(*arguments):
    return subprocess.Popen([LRSD, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def wait_for_draft(process, root, earlier):
    while process.poll() is None and drafts(root) <= earlier:
        time.sleep(0.01)


def drafts(root):
    return {*root.glob(".lrsd-draft-*"), *root.glob("result/.lrsd-draft-*")}


def timed(root, *arguments):
    """The seconds that a whole run takes, and those of its writing."""
    started, process = time.perf_counter(), start(*arguments)
    wait_for_draft(process, root, set())
    writing = time.perf_counter()
    if process.wait():
        sys.exit(f"lrsd {arguments[0]} failed")
    return time.perf_counter() - started, time.perf_counter() - writing


def new_point(folder, rng):
    vertices = read_result(folder).surface().vertices
    point = vertices.mean(axis=0) * 0.05 + vertices[rng.randrange(len(vertices))] * 0.95
    return "--point=" + ",".join(f"{coordinate:.1f}" for coordinate in point)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--scan", type=Path, help="a liver CT; by default the synthetic patient")
    options = parser.parse_args()
    rng, outcomes = random.Random(0), Counter()
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        scan, folder = options.scan or root / "scan.nii.gz", root / "result"
        if not options.scan:
            write_volume(synthetic_patient(load_models("liver")).scan, scan)
        seconds = {"segment": timed(root, "segment", scan, "-o", folder)}
        seconds["correct"] = timed(root, "correct", folder, new_point(folder, rng))
        while outcomes.total() < options.kills:
            points, fresh, earlier = read_result(folder).points, root / f"new-{rng.getrandbits(32)}", drafts(root)
            job, arguments = rng.choice(
                [("correct", ("correct", folder, new_point(folder, rng)))] * 2
                + [("segment", ("segment", scan, "-o", fresh))]
                + [("segment --replace", ("segment", scan, "-o", folder, "--replace"))]
            )
            process, (run, writing) = start(*arguments), seconds[arguments[0]]
            if in_writing := rng.random() < 0.5:
                wait_for_draft(process, root, earlier)
            time.sleep(rng.uniform(0, writing if in_writing else run))
            if process.poll() is not None:
                continue
            process.send_signal(signal.SIGINT) if outcomes.total() % 3 == 2 else process.kill()
            process.wait()
            now = read_result(folder).points
            kept = now[: len(points)] == points or (job == "segment --replace" and not now)
            whole = kept and is_whole(folder) and (not fresh.exists() or is_whole(fresh))
            outcomes[job, "whole" if whole else "BROKEN"] += 1
    for (job, outcome), count in sorted(outcomes.items()):
        print(f"{job:18} {outcome:7} {count}")
    sys.exit(any(outcome != "whole" for _, outcome in outcomes))


if __name__ == "__main__":
    main()
