"""Putting work off until a burst of events is over."""

from collections.abc import Callable

import qt


class Later:
    """Calls `action` once from the event loop, `milliseconds` after the last request."""

    def __init__(self, action: Callable[[], None], milliseconds: int = 0) -> None:
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.interval = milliseconds
        self._timer.connect("timeout()", action)

    @property
    def pending(self) -> bool:
        return self._timer.active

    def request(self, _caller: object = None, _event: object = None) -> None:
        """Can be given to VTK as an observer."""
        self._timer.start()

    def cancel(self) -> None:
        self._timer.stop()

    def close(self) -> None:
        """Let go of `action`, and so of its owner. Qt holds it where Python's collector cannot see the cycle."""
        self._timer.stop()
        del self._timer
