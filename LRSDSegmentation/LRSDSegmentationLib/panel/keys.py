"""Single keys that work anywhere in the window while the panel shows a result. Text boxes keep their own keys.

Slicer's views take B, F, G, R, S, T, V, the brackets and the cursor keys, and its menus take Ctrl with a key.
Segment Editor's keys are there only while that module is open.
"""

from collections.abc import Callable

import qt


class Keys:
    def __init__(self, parent: qt.QWidget) -> None:
        self._parent = parent
        self._shortcuts: list[tuple[qt.QShortcut, Callable[[], bool]]] = []

    def add(self, key: str, action: Callable[[], object], when: Callable[[], bool] = lambda: True) -> None:
        """Except `when` it applies, the key is left to Slicer."""
        shortcut = qt.QShortcut(self._parent)
        shortcut.key = qt.QKeySequence(key)
        # A key that is held must not decide on lesions that nobody has seen.
        shortcut.autoRepeat = shortcut.enabled = False
        shortcut.connect("activated()", lambda: action())
        self._shortcuts.append((shortcut, when))

    def setEnabled(self, enabled: bool) -> None:
        for shortcut, when in self._shortcuts:
            shortcut.enabled = enabled and when()
