"""Real Qt objects as PythonQt shows them, so that code which works only with PyQt fails here as it would in Slicer."""

import inspect
import weakref
from types import ModuleType

from PyQt5 import QtCore, QtGui, QtWidgets, sip

_PYQT_ONLY = ("pyqt", "emit", "exec_")
_QT_VALUES = (sip.simplewrapper,)

TIMERS = weakref.WeakSet()
"""Those that the module has made, so that a test can wait for what it has put off."""
_SLOTS = weakref.WeakKeyDictionary()
"""PythonQt holds each slot in C++ for as long as its sender lives, so a cycle through one is never collected."""


def wrap(value):
    if isinstance(value, list | tuple):
        return tuple(wrap(item) for item in value)
    if hasattr(value, "__int__") and isinstance(value, _QT_VALUES):
        return int(value)
    return Proxy(value) if isinstance(value, _QT_VALUES) else value


def unwrap(value):
    if isinstance(value, list | tuple):
        return [unwrap(item) for item in value]
    return value._real if isinstance(value, Proxy | ClassProxy) else value


def _positional(function):
    def call(*arguments, **keywords):
        if keywords:
            raise TypeError(f"PythonQt takes no keyword arguments: {sorted(keywords)}")
        return wrap(function(*unwrap(arguments)))

    return call


def _as_slot(function):
    """A slot gets as many of the signal's arguments as it has parameters, those with defaults too."""
    parameters = inspect.signature(function).parameters.values()
    count = None if any(each.kind == each.VAR_POSITIONAL for each in parameters) else len(parameters)
    return lambda *arguments: function(*wrap(arguments[:count]))


def _signals(real):
    """The name of each of an object's signals, by its C++ signature."""
    meta = real.metaObject()
    methods = (meta.method(index) for index in range(meta.methodCount()))
    found = {
        bytes(method.methodSignature()).decode(): bytes(method.name()).decode()
        for method in methods
        if method.methodType() == QtCore.QMetaMethod.Signal
    }
    return found | getattr(real, "_SIGNATURES", {})


class Signal:
    def __init__(self, real, name, signature=None):
        bound = getattr(real, name)
        # PyQt would otherwise choose between clicked() and clicked(bool) by trial.
        self._bound = bound[bool] if name == "clicked" else bound
        self._real = real
        self._dropsArguments = signature is not None and signature.endswith("()")

    def connect(self, function):
        slot = _as_slot(function)
        _SLOTS.setdefault(self._real, []).append(slot)
        self._bound.connect((lambda *_: slot()) if self._dropsArguments else slot)
        return True


class Proxy:
    def __init__(self, real):
        object.__setattr__(self, "_real", real)

    def _property(self, name):
        if not isinstance(self._real, QtCore.QObject):
            return None
        meta = self._real.metaObject()
        index = meta.indexOfProperty("objectName" if name == "name" else name)
        return meta.property(index) if index >= 0 else None

    def __getattr__(self, name):
        real = self._real
        if name.startswith(("_", *_PYQT_ONLY)):
            raise AttributeError(f"PythonQt has no {name}")
        if (found := self._property(name)) is not None:
            return wrap(found.read(real))
        if name == "connect":
            return self._connect
        member = getattr(real, name)
        if isinstance(member, QtCore.pyqtBoundSignal):
            return Signal(real, name)
        return _positional(member) if callable(member) else wrap(member)

    def __setattr__(self, name, value):
        found = self._property(name)
        if found is None or not found.isWritable():
            raise AttributeError(f"{type(self._real).__name__} has no writable property {name!r}")
        expected = {"bool": (bool, int), "int": int, "double": (int, float), "QString": str}.get(
            found.typeName(), object
        )
        if not isinstance(value, expected) or not found.write(self._real, unwrap(value)):
            raise TypeError(f"{name} is a {found.typeName()}, not {value!r}")

    def _connect(self, signature, function):
        signals = _signals(self._real)
        if signature not in signals:
            raise ValueError(f"{type(self._real).__name__} has no signal {signature}; Slicer would ignore this")
        return Signal(self._real, signals[signature], signature).connect(function)

    def __eq__(self, other):
        return self._real == unwrap(other)

    def __hash__(self):
        return id(self._real)


class ClassProxy:
    def __init__(self, real, **statics):
        self._real = real
        self.__dict__.update(statics)

    def __call__(self, *arguments, **keywords):
        made = _positional(self._real)(*arguments, **keywords)
        if self._real is QtCore.QTimer:
            TIMERS.add(unwrap(made))
        return made

    def __getattr__(self, name):
        member = getattr(self._real, name)
        if isinstance(member, type) or name.startswith(_PYQT_ONLY):
            raise AttributeError(f"PythonQt has no {self._real.__name__}.{name}: its enums are flat")
        return _positional(member) if callable(member) else member


def qt_module(**replacements):
    """Slicer's `qt`: the classes of all Qt's libraries in one module."""

    def find(name):
        for library in (QtCore, QtGui, QtWidgets):
            if name.startswith("Q") and hasattr(library, name):
                return ClassProxy(getattr(library, name))
        raise AttributeError(f"PythonQt has no {name}")

    module = ModuleType("qt")
    module.__getattr__ = find
    module.QTimer = ClassProxy(
        QtCore.QTimer, singleShot=lambda delay, function: QtCore.QTimer.singleShot(delay, _as_slot(function))
    )
    module.__dict__.update(replacements)
    return module
