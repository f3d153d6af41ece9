"""The `classical` method: statsmodels' Theta model, fitted afresh to each series at each origin.

It takes out the season if a test finds one, smooths the level, and adds half of the trend. That
needs few rows, and is hard to beat on short, monthly and intermittent series.
"""

import warnings
from collections.abc import Sequence

import numpy as np
from statsmodels.tsa.forecasting.theta import ThetaModel

from informer.data import Rows, Values
from informer.features import Panel, Shape, windows
from informer.methods.base import Forecast
from informer.methods.naive import Untrained

SEASONS_READ, LEAST_STEPS_READ = 20, 120
LONGEST_SEASON, SHORT_LOOKBACK = 12, 100  # it suits data with a short season, or with few rows
VALIDATION_FITS = 1500  # each takes some milliseconds
LEAST_VALUES = 4


class Theta(Untrained):
    requirements = ("statsmodels",)

    @classmethod
    def suits(cls, panel: Panel, shape: Shape) -> bool:
        return shape.season <= LONGEST_SEASON or shape.seq_len <= SHORT_LOOKBACK

    @property
    def longest_context(self) -> int:
        return max(SEASONS_READ * self.shape.season, LEAST_STEPS_READ)

    @property
    def most_origins(self) -> int:
        return min(100, VALIDATION_FITS // self.shape.n_targets)

    def predict(self, panel: Panel, origins: Rows, levels: Sequence[float]) -> Forecast:
        pred_len = self.shape.pred_len
        available = origins - panel.table.starts[panel.table.group_of(origins)]
        lengths = np.minimum(available, self.longest_context)
        points = []
        with warnings.catch_warnings(action="ignore"):  # of an optimiser that ends at a bound
            for origin, length in zip(origins[:, None], lengths, strict=True):
                _, std = panel.moments(origin)
                dated = std * windows(panel.dated[: panel.n_targets], origin, -length, pred_len)
                history = panel.history(origin, length) - dated[..., :length]
                points.append(
                    [self._forecast(series) for series in history[0]] + dated[0, :, length:]
                )
        return Forecast(np.array(points))

    def _forecast(self, history: Values) -> Values:
        season, pred_len = self.shape.season, self.shape.pred_len
        if len(history) < LEAST_VALUES or np.ptp(history) == 0:
            return np.full(pred_len, history[-1])
        seasonal = season > 1 and len(history) >= 2 * season
        size = np.abs(history).mean()  # the optimiser works best near one
        model = ThetaModel(history / size, period=season, deseasonalize=seasonal)
        return np.asarray(size * model.fit().forecast(pred_len))
