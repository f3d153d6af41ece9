"""Every setting of a forecaster, grouped as in params.yaml, and the presets that fill them in."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, get_type_hints

from informer.errors import InformerError, unknown
from informer.fields import at_least, parse, without_none

Preset = Literal["default", "paper", "ridge", "seasonal_naive", "last_value"]


@dataclass(frozen=True)
class DataSettings:
    """How to understand a table. Whatever is None is worked out from the table itself."""

    time_column: tuple[str, ...] | None = None
    id_column: tuple[str, ...] | None = None
    target: str | None = None
    features: Literal["M", "S", "MS"] | None = None
    future_columns: tuple[str, ...] = ()
    ignore_columns: tuple[str, ...] = ()
    missing_values: tuple[float | str, ...] = ()
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    timezone: str | None = None
    freq: str | None = None
    holidays: str | None = None
    bounds: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)


@dataclass(frozen=True)
class WindowSettings:
    """Steps read, steps that start the decoder, and steps forecast."""

    seq_len: int | None = at_least(1, None)
    label_len: int | None = at_least(0, None)
    pred_len: int = at_least(1, 24)


@dataclass(frozen=True)
class ModelSettings:
    """The network, under Informer's own names. A list in `e_layers` makes an InformerStack."""

    preset: Preset = "default"
    d_model: int = at_least(2, 48)
    n_heads: int = at_least(1, 4)
    e_layers: tuple[int, ...] = at_least(1, (2,))
    d_layers: int = at_least(1, 1)
    d_ff: int = at_least(1, 96)
    factor: int = at_least(1, 3)
    dropout: float = at_least(0, 0.2, below=1)
    attn: Literal["prob", "full"] = "prob"
    embed: Literal["timeF", "fixed", "learned"] = "timeF"
    activation: Literal["gelu", "relu"] = "gelu"
    distil: bool = True
    mix: bool = False
    padding: Literal[0, 1] = 0
    pre_norm: bool = True
    paths: Literal["both", "linear", "network"] = "both"
    quantiles: tuple[float, ...] = at_least(0.001, (0.1, 0.9), below=1)


@dataclass(frozen=True)
class TrainSettings:
    """The optimiser's recipe. Training ends at `max_steps` or after `epochs`, whichever is first."""

    seed: int = at_least(0, 0)
    max_steps: int | None = at_least(1, 1000)
    epochs: int = at_least(1, 12)
    batch_size: int = at_least(1, 128)
    learning_rate: float = at_least(0, 2e-3)
    schedule: Literal["cosine", "halving"] = "cosine"
    patience: int = at_least(1, 4)
    clip: float = at_least(1e-9, 1.0)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    device: str = "auto"


PAPER: dict[str, dict[str, Any]] = {
    "model": {
        "d_model": 512,
        "n_heads": 8,
        "d_ff": 2048,
        "factor": 5,
        "dropout": 0.05,
        "mix": True,
        "pre_norm": False,
    },
    "train": {
        "max_steps": None,
        "epochs": 6,
        "batch_size": 32,
        "learning_rate": 1e-4,
        "schedule": "halving",
        "patience": 3,
    },
}


@dataclass(frozen=True)
class Settings:
    data: DataSettings
    window: WindowSettings
    model: ModelSettings
    train: TrainSettings

    def __post_init__(self) -> None:
        window, model = self.window, self.model
        if model.d_model % model.n_heads:
            raise InformerError(
                f"model.d_model ({model.d_model}) must be a multiple of "
                f"model.n_heads ({model.n_heads})."
            )
        for name, (low, high) in self.data.bounds.items():
            if low is not None and high is not None and low > high:
                raise InformerError(
                    f"data.bounds for {name!r} must be [lowest, highest], in that order."
                )
        if window.seq_len and (window.label_len or 0) > window.seq_len:
            raise InformerError("window.label_len cannot be larger than window.seq_len.")

    @classmethod
    def from_groups(cls, groups: Mapping[str, Any]) -> Self:
        """Parses {"model": {"d_model": 64}, ...}. An absent or None value takes the preset's."""
        given = {name: without_none(groups.get(name) or {}) for name in GROUPS}
        preset = PAPER if given["model"].get("preset") == "paper" else {}
        return cls(
            **{
                name: parse(group, preset.get(name, {}) | given[name], name)
                for name, group in GROUPS.items()
            }
        )

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Parses {"d_model": 64, ...}: no two groups share a key."""
        group_of = {key.name: name for name, group in GROUPS.items() for key in fields(group)}
        groups: dict[str, dict[str, Any]] = {}
        for key, value in keywords.items():
            if key not in group_of:
                raise unknown("setting", key, group_of)
            groups.setdefault(group_of[key], {})[key] = value
        return cls.from_groups(groups)


GROUPS = get_type_hints(Settings)
