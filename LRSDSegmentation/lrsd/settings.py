"""What a run may vary. Every preset and baseline is a setting of the same code."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args, get_type_hints

from lrsd.errors import InputError

Method = Literal["lrsd", "srdm"]


@dataclass(frozen=True)
class Settings:
    method: Method = "lrsd"
    evidence: Literal["learned", "profiles"] = "learned"
    """What draws the landmarks: the voxel classifiers, or the paper's normalised gradient profiles."""
    registration: Literal["landmarks", "template", "each-atlas"] = "landmarks"
    """How atlases reach the scan: along the first shape, by one registration, or by one each."""
    solver: Literal["column", "admm"] = "column"
    """Eq. 4 for the new column against a fixed basis, or for the whole matrix by Algorithm 1."""
    atlas: Literal["lrsd", "unclustered", "conventional", "none"] = "lrsd"
    shape_prior: Literal["lrsd", "lrsd-without-noise", "pca", "ssc", "none"] = "lrsd"
    deformation_prior: Literal["srdm", "srdm-published", "sdm", "sdm-published", "ffd"] = "srdm"
    """A prior acts between the registration's rounds or, as published, once on its result. "ffd" is none."""
    iterations: int = 4
    """Search iterations at each level."""

    @property
    def needs_columns(self) -> bool:
        """Whether a run reads single training cases, for which a population-only model has to draw stand-ins."""
        if self.method == "srdm":
            return self.deformation_prior != "ffd"
        by_admm = self.solver == "admm"
        images = self.atlas != "none" and (by_admm or self.registration != "landmarks")
        return images or self.shape_prior not in ("lrsd", "none") or (by_admm and self.shape_prior == "lrsd")


DEFAULT = Settings()
PAPER = Settings(evidence="profiles", registration="each-atlas", solver="admm", iterations=10)
PRESETS = {"default": DEFAULT, "paper": PAPER}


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
