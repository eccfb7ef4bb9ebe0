"""Settings from the words that users type."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, get_args, get_type_hints

from lrsd.errors import InputError
from lrsd.settings import PRESETS, Settings


def choose_settings(base: Settings | str, method: str | None = None, changes: Iterable[str] = ()) -> Settings:
    """`base`, or the preset of that name, with another method and with changes such as "shape_prior=pca"."""
    settings = base if isinstance(base, Settings) else PRESETS[_one_of("preset", base, PRESETS)]
    hints = get_type_hints(Settings)
    named = set()
    for change in changes if method is None else [f"method={method}", *changes]:
        name, _, text = change.partition("=")
        name = _one_of("setting", name.replace("-", "_"), ["preset", *hints])
        if name == "preset":
            settings = replace(choose_settings(text), method=settings.method)
        else:
            settings = replace(settings, **{name: _value(name, hints[name], text)})
            named.add(name)
    for name in sorted(named - {"method"}):
        if (needed := "srdm" if name == "deformation_prior" else "lrsd") != settings.method:
            raise InputError(f"The setting {name} changes nothing in {settings.method}. It needs the method {needed}.")
    return settings


def _value(name: str, hint: object, text: str) -> Any:  # noqa: ANN401 (its type is `hint`)
    if hint is not int:
        return _one_of(name, text, get_args(hint))
    if not text.isdecimal() or int(text) < 1:
        raise InputError(f"The setting {name} is a whole number from 1, not “{text}”.")
    return int(text)


def _one_of(what: str, text: str, choices: Iterable[str]) -> str:
    if text not in choices:
        raise InputError(f"There is no {what} “{text}”. Choose from: {', '.join(choices)}.")
    return text
