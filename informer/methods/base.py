"""The interface of every way of forecasting."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from informer.data import Rows, Split, Values
from informer.features import Panel, Shape
from informer.progress import Tracker
from informer.settings import ModelSettings, TrainSettings


@dataclass(frozen=True)
class Abilities:
    """What a method can use, beyond each series' own history."""

    future_inputs: bool = False  # data.future_columns and data.holidays
    other_columns: bool = False  # past inputs, and the other series of a wide table
    gpu: bool = False


class Forecast(NamedTuple):
    """In the data's units. Without quantiles, they are calibrated from the validation errors."""

    point: Values  # (origins, series, pred_len)
    quantiles: Values | None = None  # (origins, series, pred_len, levels)


class Method(ABC):
    """A subclass defines `fit`, `predict`, `save` and `load`; the rest has defaults.

    Its keys of `model` in params.yaml are the fields of `Settings`, and those of `train` the
    fields of `Training`.
    """

    Settings: ClassVar[type[ModelSettings]] = ModelSettings
    Training: ClassVar[type[TrainSettings]] = TrainSettings
    abilities: ClassVar[Abilities] = Abilities()
    requirements: tuple[str, ...] = ()  # what serving it takes, beyond the usual packages

    def __init__(self, settings: ModelSettings, train: TrainSettings, shape: Shape) -> None:
        super().__init__()
        self.settings = settings
        self.train_settings = train
        self.shape = shape
        self.device = "cpu"
        self.tracker = Tracker()
        self.metrics: dict[str, float] = {}  # what a fit found, for the run in MLflow
        self.validation: Any = None  # an ensemble leaves the `Validation` that its fit has made

    @classmethod
    def lookback(cls, season: int, pred_len: int) -> int:
        """The steps to read, unless `window.seq_len` is set. Short data gets fewer."""
        return max(4 * season, 24)

    @classmethod
    def start_token(cls, seq_len: int) -> int:
        """The steps that start a decoder, unless `window.label_len` is set."""
        return 0

    @classmethod
    def suits(cls, panel: Panel, shape: Shape) -> bool:
        """Whether it is worth an ensemble's time on such data."""
        return True

    @property
    def longest_context(self) -> int:
        """The most rows before an origin that `predict` reads. It is sure only of `seq_len`."""
        return self.shape.seq_len

    @property
    def most_origins(self) -> int:
        """How many origins it can afford to forecast, for validation or for the gate."""
        return sys.maxsize

    def check(self) -> None:  # noqa: B027
        """Refuses, without fitting, what `fit` would refuse at its start."""

    @abstractmethod
    def fit(self, panel: Panel, split: Split) -> None:
        """Learns from `split.train`. Validation rows may stop it and choose among options."""

    def refit(self, panel: Panel, split: Split) -> None:
        """Learns from all of `split.seen`, after `fit` or `load`. What was chosen may be kept."""
        self.fit(panel, replace(split, train=split.seen))

    @abstractmethod
    def predict(self, panel: Panel, origins: Rows, levels: Sequence[float]) -> Forecast:
        """Forecasts `shape.pred_len` steps from each origin, with quantiles at `levels` if it can.

        It reads the `shape.seq_len` rows before an origin and, from there on, only known-future
        inputs.
        """

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Writes what was learned into an empty folder, without pickle."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Reads what `save` wrote."""

    def attention(self, panel: Panel, origins: Rows) -> dict[str, Values]:
        """Each attention layer's weights, (samples, heads, queries, keys), if there are any."""
        return {}
