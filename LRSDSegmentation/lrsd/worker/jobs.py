"""The worker's loop. It holds the steps of one scan's search, so that the panel can step and go back."""

import logging
import os
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import BufferingHandler
from pathlib import Path

from lrsd import api
from lrsd.case.case import Case
from lrsd.case.step import Step
from lrsd.errors import InputError, LrsdError
from lrsd.export.batch_folder.reviewing import write_back
from lrsd.export.batch_folder.sheet import refresh_summary
from lrsd.io.given_mask import GivenMask
from lrsd.runtime.executors import MOST_WORKERS_BY_DEFAULT, open_executor
from lrsd.runtime.progress import part
from lrsd.worker import messages

_POLL_SECONDS = 0.02
_SEARCH_STARTS, _SEARCH_ENDS = 0.25, 0.65


@contextmanager
def _recorded_warnings() -> Iterator[list[logging.LogRecord]]:
    """What the command line would print, for the panel to show."""
    handler, logger = BufferingHandler(sys.maxsize), logging.getLogger("lrsd")
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)


class Worker:
    def __init__(self, folder: Path) -> None:
        self._requests, self._replies = messages.mailboxes(folder)
        self._steps: list[Step] = []
        self._told = messages.Working("", 0.0)

    def serve(self) -> None:
        with suppress(LrsdError):  # the job that needs this model will say what is wrong with it
            api.models_for("liver")
        while True:
            if self._requests.waiting():
                self.answer()
            else:
                time.sleep(_POLL_SECONDS)

    def answer(self) -> None:
        """Do the waiting request. Whatever goes wrong becomes a refusal, and the worker lives on."""
        try:
            last = self._do(self._requests.take())
        except LrsdError as error:
            last = messages.Refused(error.for_panel)
        except MemoryError:
            last = messages.Refused("The memory ran out. Close other scans or programs, and try again.")
        except OSError as error:
            last = messages.Refused(f"A file could not be read or written: {error}.")
        except Exception as error:
            message = f"Something went wrong ({type(error).__name__}). No result was changed; the log has the details."
            last = messages.Refused(message, traceback.format_exc())
        if last is not None:
            self._replies.post(last)

    def _do(self, request: messages.Request) -> messages.Last | None:
        match request:
            case messages.Start(choices=messages.Choices(mask=GivenMask())):
                return messages.Finished(self._from_mask(request))
            case messages.Start():
                self._steps.clear()
                self._begin(self._first_step(request))
                return self._advance(request.until)
            case messages.Advance(number, until) if 0 <= number < len(self._steps):
                del self._steps[number + 1 :]
                return self._advance(until)
            case messages.Move(landmarks, until) if self._steps:
                self._begin(self._steps[0].restarted(landmarks))
                return self._advance(until)
            case messages.Pin(number, pins) if 0 <= number < len(self._steps):
                self._reach(number + 1, self._steps[number].with_pins(pins))
                return messages.Paused()
            case messages.Drag(number, start, end, radius_mm) if 0 <= number < len(self._steps):
                self._reach(number + 1, self._steps[number].dragged(start, end, radius_mm))
                return messages.Paused()
            case messages.Train():
                with _recorded_warnings() as records:
                    self._train(request)
                    return messages.Trained(tuple(dict.fromkeys(record.getMessage() for record in records)))
            case messages.Batch():
                with _recorded_warnings() as records:
                    self._batch(request)
                    return messages.Written(" ".join(dict.fromkeys(record.getMessage() for record in records)))
            case messages.WriteBack(case, folder, opened):
                write_back(case, Path(folder), opened)
                try:
                    refresh_summary(Path(folder))
                except LrsdError as stale:
                    return messages.Written(str(stale))
                return messages.Written()
            case messages.Forget():
                self._steps.clear()
                return None
            case messages.Pause():
                return None
        raise InputError("These steps are no longer at hand. Start again with Segment or Initialise only.")

    def _first_step(self, request: messages.Start) -> Step:
        choices = request.choices
        return api.first_step(
            # The panel has had a doubtful voxel size confirmed.
            request.scan.checked(request.scan.volume.grid.spacing),
            organ=choices.organ,
            settings=choices.settings,
            model=choices.model,
            inside=choices.inside or None,
            label=request.label,
            progress=part(self._progress, 0.0, _SEARCH_STARTS),
        )

    def _begin(self, first: Step) -> None:
        organs, modes = tuple(each.model.organ for each in first.searches), tuple(each.modes for each in first.shapes)
        self._replies.post(messages.Started(organs, first.atlases, modes))
        self._reach(0, first)

    def _from_mask(self, request: messages.Start) -> Case:
        self._steps.clear()
        choices = request.choices
        return api.segment(
            request.scan.checked(request.scan.volume.grid.spacing),
            organ=choices.organ,
            model=choices.model,
            from_mask=choices.mask,
            label=request.label,
            progress=self._progress,
        )

    def _advance(self, until: messages.Until) -> messages.Last:
        if until == "first":
            return messages.Paused()
        for step in self._steps[-1].following():
            self._reach(len(self._steps), step)
            share = step.states[0].share
            self._progress("Searching for the surface", _SEARCH_STARTS + (_SEARCH_ENDS - _SEARCH_STARTS) * share)
            level_done = step.iteration == step.searches[0].settings.iterations
            # During a job the panel sends nothing but a wish to stop.
            if until == "step" or (until == "level" and level_done) or self._requests.waiting():
                return messages.Paused()
        self._progress("Refining the border and looking for lesions", _SEARCH_ENDS)
        return messages.Finished(self._steps[-1].result())

    def _reach(self, number: int, step: Step) -> None:
        self._steps[number:] = [step]
        self._replies.post(
            messages.Stepped(
                number, step.level, step.iteration, step.landmarks, step.gross_errors, step.pins, step.finished
            )
        )

    def _train(self, request: messages.Train) -> None:
        from lrsd.training.workflow import train

        values = [part.strip() for part in request.label.split(",")]
        numbered = all(value.isdecimal() for value in values)
        train(
            request.dataset,
            request.output,
            organ=request.organ,
            labels=tuple(map(int, values)) if numbered else (),
            segment=None if numbered else request.label.strip() or None,
            lesion_segments=request.lesion_segments,
            ignore_segments=request.ignore_segments,
            keep_names=request.keep_names,
            effort=request.effort,
            replace=True,  # the file dialog has asked
            progress=self._progress,
        )

    def _batch(self, request: messages.Batch) -> None:
        from lrsd.batch.running import segment_folder

        choices = request.choices
        # One core is left to the user, who reviews meanwhile.
        with open_executor(workers=min(max((os.cpu_count() or 1) - 1, 1), MOST_WORKERS_BY_DEFAULT)) as executor:
            segment_folder(
                request.scans,
                request.output,
                organ=choices.organ,
                model=choices.model,
                settings=choices.settings,
                keep_names=request.keep_names,
                key=request.key,
                executor=executor,
                progress=self._progress,
            )

    def _progress(self, doing: str, share: float) -> None:
        working = messages.Working(doing, round(share, 2))
        if working != self._told:
            self._told = working
            self._replies.post(working)
