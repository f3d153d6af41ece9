"""The forecasts that repeat the past."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from informer.data import Rows, Split, Values
from informer.features import Panel
from informer.methods.base import Forecast, Method


def repeat(panel: Panel, origins: Rows, period: int, pred_len: int) -> Values:
    """The last `period` steps before each origin, over and over."""
    return panel.history(origins, period)[..., np.arange(pred_len) % period]


class Untrained(Method):
    """A method that has nothing to learn, and so nothing to save."""

    def fit(self, panel: Panel, split: Split) -> None:
        pass

    def save(self, folder: Path) -> None:
        pass

    def load(self, folder: Path) -> None:
        pass


class SeasonalNaive(Untrained):
    """Repeats the last season: for hourly data, yesterday."""

    @property
    def period(self) -> int:
        return min(self.shape.season, self.shape.seq_len)

    def predict(self, panel: Panel, origins: Rows, levels: Sequence[float]) -> Forecast:
        return Forecast(repeat(panel, origins, self.period, self.shape.pred_len))


class LastValue(SeasonalNaive):
    """Repeats the last value."""

    @property
    def period(self) -> int:
        return 1
