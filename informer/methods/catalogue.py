"""Finds a method, and its settings, by the name in `model.preset`."""

import pkgutil
from collections.abc import Mapping
from typing import Any, NamedTuple

from informer.errors import InformerError, unknown
from informer.methods.base import Method
from informer.methods.paper.settings import PaperSettings
from informer.methods.patched.settings import PatchedSettings, PatchedTraining
from informer.nn.settings import OptimiserSettings
from informer.settings import (
    DataSettings,
    Group,
    ModelSettings,
    Settings,
    TrainSettings,
    WindowSettings,
    without_none,
)


class Entry(NamedTuple):
    """The class is named and not imported, since checking settings should not wait for PyTorch."""

    path: str
    model: type[ModelSettings] = ModelSettings
    train: type[TrainSettings] = TrainSettings

    @property
    def groups(self) -> dict[str, type[Group]]:
        shared: dict[str, type[Group]] = {"data": DataSettings, "window": WindowSettings}
        return shared | {"model": self.model, "train": self.train}


BUILT_IN = {
    "informer": Entry(
        "informer.methods.patched.method:PatchedInformer", PatchedSettings, PatchedTraining
    ),
    "paper": Entry("informer.methods.paper.method:PaperInformer", PaperSettings, OptimiserSettings),
    "ridge": Entry("informer.methods.ridge:Ridge"),
    "seasonal_naive": Entry("informer.methods.naive:SeasonalNaive"),
    "last_value": Entry("informer.methods.naive:LastValue"),
}
ALIASES = {"default": "informer"}
NAIVE = "seasonal_naive"  # what every forecast is shown beside
BASELINES = ("ridge", NAIVE)  # what a night's challenger has to beat
# One params.yaml serves several methods, so a method passes over the settings of a built-in one.
GROUP_OF_KEY = {
    key: name
    for entry in BUILT_IN.values()
    for name, group in entry.groups.items()
    for key in group.model_fields
}


def method_class(preset: str) -> type[Method]:
    path = BUILT_IN[preset].path if preset in BUILT_IN else preset
    if ":" not in path:
        raise InformerError(
            f"{unknown('model.preset', preset, [*ALIASES, *BUILT_IN])} A method of your own is "
            "named as package.module:Class."
        )
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InformerError(
            f"model.preset {preset!r} cannot be imported ({error}); put its module in the "
            "project's folder, or install its package."
        ) from error
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise InformerError(f"model.preset {preset!r} must be a subclass of informer.Method.")
    if missing := sorted(found.__abstractmethods__):
        raise InformerError(f"model.preset {preset!r} must define {', '.join(missing)}.")
    return found


def _entry(preset: str) -> Entry:
    if preset in BUILT_IN:
        return BUILT_IN[preset]
    own = method_class(preset)
    return Entry(preset, own.Settings, own.Training)


def _name(preset: object) -> str:
    """A method's one name, from `model.preset`."""
    if isinstance(preset, type):
        return f"{preset.__module__}:{preset.__qualname__}"
    name = str(preset or "default")
    return ALIASES.get(name, name)


def own_keys(preset: str | None) -> set[str]:
    """The keys, such as model.alpha, that this method has and no built-in one does."""
    groups = _entry(_name(preset)).groups
    return {
        f"{name}.{key}"
        for name, group in groups.items()
        for key in group.model_fields
        if GROUP_OF_KEY.get(key) != name
    }


def parse_settings(groups: Mapping[str, Mapping[str, Any] | None]) -> Settings:
    """From {"model": {"d_model": 64}, ...}. What is absent or None takes the method's default."""
    preset = _name((groups.get("model") or {}).get("preset"))
    parsed: dict[str, Any] = {}
    for name, group in _entry(preset).groups.items():
        values = {
            key: value
            for key, value in without_none(groups.get(name) or {}).items()
            if key in group.model_fields or GROUP_OF_KEY.get(key) != name
        }
        if name == "model":
            values["preset"] = preset
        parsed[name] = group.parse(values, name)
    return Settings(**parsed)


def parse_keywords(keywords: Mapping[str, Any]) -> Settings:
    """From {"d_model": 64, ...}, with each key under its last name."""
    own = _entry(_name(keywords.get("preset"))).groups
    group_of_key = GROUP_OF_KEY | {key: name for name in own for key in own[name].model_fields}
    groups: dict[str, dict[str, Any]] = {}
    for key, value in keywords.items():
        if key not in group_of_key:
            raise unknown("setting", key, group_of_key)
        groups.setdefault(group_of_key[key], {})[key] = value
    return parse_settings(groups)
