"""params.yaml, parsed once into frozen settings."""

import copy
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import yaml

from informer.errors import InformerError, unknown
from informer.fields import at_least, parse, without_none
from informer.settings import GROUPS, Settings
from pipeline.gate import GateSettings

BASELINES = ("ridge", "seasonal_naive")


@dataclass(frozen=True)
class MonitorSettings:
    max_ratio: float = at_least(0, 1.1)
    nights: int = at_least(1, 7)
    stale_days: float = at_least(0, 2.0)


@dataclass(frozen=True)
class Dataset:
    """One entry of `nightly.datasets`."""

    source: str = "demo"
    retrain: str | None = "0 2 * * *"  # cron, or the URI of an Airflow asset
    forecast: str | None = "0 5 * * *"
    reveal_from: str | None = None  # for data that has ended: the first night's cut-off
    name: str | None = None
    set: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Nightly:
    timezone: str = "UTC"
    timeout_hours: float = at_least(0.001, 4.0)
    retries: int = at_least(0, 3)
    retry_minutes: float = at_least(0, 5.0)
    datasets: dict[str, Any] = field(default_factory=dict)

    def dataset(self, key: str) -> Dataset:
        if key not in self.datasets:
            raise unknown("nightly data set", key, self.datasets)
        return parse(
            Dataset, {"source": key} | (self.datasets[key] or {}), f"nightly.datasets.{key}"
        )


SECTIONS = (*GROUPS, "candidates", "gate", "monitor", "nightly")


class _Loader(yaml.SafeLoader):
    """YAML in which 2024-01-31 stays text, and so does NO, the code of Norway."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)
_Loader.add_constructor(
    "tag:yaml.org,2002:bool",
    lambda loader, node: {"true": True, "false": False}.get(node.value.lower(), node.value),
)


@dataclass(frozen=True)
class Params:
    tree: dict[str, Any]  # as in the file, with overrides applied
    source: str
    as_of: str | None
    name: str | None  # of the registered model
    settings: Settings
    gate: GateSettings
    monitor: MonitorSettings
    nightly: Nightly

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.of(yaml.load(path.read_bytes(), _Loader) or {})
        except yaml.YAMLError as error:
            raise InformerError(
                f"{path} is not valid YAML: {' '.join(str(error).split())}"
            ) from None

    @classmethod
    def of(cls, tree: dict[str, Any]) -> Self:
        for section, keys in tree.items():
            if section not in SECTIONS:
                raise unknown("section of settings", section, SECTIONS)
            if not isinstance(keys, dict | None):
                raise InformerError(f"{section} must hold keys and values, not {keys!r}.")
        tree = {section: tree.get(section) or {} for section in SECTIONS}
        data = dict(tree["data"])
        source, as_of, name = (data.pop(key, None) for key in ("source", "as_of", "name"))
        return cls(
            tree,
            str(source or "demo"),
            None if as_of is None else str(as_of),
            None if name is None else str(name),
            Settings.from_groups(tree | {"data": data}),
            parse(GateSettings, without_none(tree["gate"]), "gate"),
            parse(MonitorSettings, without_none(tree["monitor"]), "monitor"),
            parse(Nightly, without_none(tree["nightly"]), "nightly"),
        )

    def updated(self, overrides: Mapping[str, Any]) -> Self:
        tree = copy.deepcopy(self.tree)
        for key, value in overrides.items():
            # Below data.bounds and a candidate, the rest of the key is one name, dots and all.
            *parents, last = key.split(".", 3 if key.startswith("nightly.") else 2)
            if not parents and last not in SECTIONS:
                known = [f"{section}.{name}" for section in tree for name in tree[section]]
                raise unknown(
                    "setting", key, [name for name in known if name.endswith(f".{key}")] or known
                )
            node = tree
            for parent in parents:
                if not isinstance(node.get(parent), dict):
                    node[parent] = {}
                node = node[parent]
            node[last] = value
        return self.of(tree)

    def candidates(self) -> dict[str, Settings]:
        """Everything that a night fits: these settings, the listed variations, and the baselines."""
        found = {"main": self.settings}
        for name, overrides in self.tree["candidates"].items():
            free = r"model\.|train\.|window\.(seq|label)_len"
            if name in (*found, *BASELINES) or not re.fullmatch(r"[\w-]+", str(name)):
                raise InformerError(
                    f"A candidate cannot be called {name!r}; choose another plain word."
                )
            if not isinstance(overrides, dict) or not all(re.match(free, key) for key in overrides):
                raise InformerError(
                    f"candidates.{name} must map keys such as model.d_model, train.seed or "
                    "window.seq_len to values; the data and the horizon are the same for all."
                )
            found[name] = self.updated(overrides).settings
        return found | {name: self.baseline(name).settings for name in BASELINES}

    def baseline(self, preset: str) -> Self:
        """The same data and horizon, for a baseline with a look-back of its own."""
        return self.updated(
            {"model.preset": preset, "window.seq_len": None, "window.label_len": None}
        )

    def get(self, key: str) -> Any:
        group, name = key.split(".")
        return getattr(getattr(self.settings, group), name)

    def as_yaml(self) -> str:
        """With every key that dvc.yaml watches, even if the user's file leaves it out."""
        watched = {
            "window": {"pred_len": None},
            "data": {"holidays": None},
            "model": {"preset": None},
        }
        tree = {section: watched.get(section, {}) | keys for section, keys in self.tree.items()}
        return yaml.safe_dump(tree, sort_keys=False)


def parse_overrides(pairs: Iterable[str]) -> dict[str, Any]:
    """`--set KEY=VALUE`. The value is YAML, and plain text where that would not parse."""
    overrides = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise InformerError(f"--set takes KEY=VALUE, as in window.pred_len=48, not {pair!r}.")
        try:
            value = yaml.load(text, _Loader)
        except yaml.YAMLError:
            value = text
        plain = text.strip() not in ("", "null") and text.strip()[0] not in "[{'\""
        misread = plain and not isinstance(value, bool | int | float)  # such as "No. #1" or "a: b"
        overrides[key.strip()] = text.strip() if misread else value
    return overrides
