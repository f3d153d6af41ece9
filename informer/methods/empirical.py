"""The `empirical` method: the quantiles of a series' own values, of which the latest count most.

Sales that are mostly zero have no curve to fit, and their low quantiles are exactly zero.
"""

from collections.abc import Sequence

import numpy as np

from informer.data import DAY, Rows
from informer.features import Panel, Shape
from informer.methods.base import Forecast
from informer.methods.lookback import long_lookback
from informer.methods.naive import Untrained

LEAST_ZEROS = 0.2  # the share of the values from which a table counts as intermittent
HALF_LIFE, LEAST_HALF_LIFE = 0.5, 10  # in horizons, and in steps


class Empirical(Untrained):
    @classmethod
    def lookback(cls, season: int, pred_len: int) -> int:
        return long_lookback(season, pred_len)

    @classmethod
    def suits(cls, panel: Panel, shape: Shape) -> bool:
        """Within a day, zeros keep to their hours."""
        zeros = panel.table.values[:, : shape.n_targets] == 0
        daily = shape.clock.numeric or shape.clock.seconds >= DAY
        return bool(daily and zeros.mean() >= LEAST_ZEROS)

    def predict(self, panel: Panel, origins: Rows, levels: Sequence[float]) -> Forecast:
        seq_len, pred_len = self.shape.seq_len, self.shape.pred_len
        ages = np.arange(seq_len)[::-1]
        weights = 0.5 ** (ages / max(HALF_LIFE * pred_len, LEAST_HALF_LIFE))
        history = panel.history(origins, seq_len)
        found = np.quantile(history, [0.5, *levels], -1, weights=weights, method="inverted_cdf")
        by_lead = np.moveaxis(found, 0, -1)[:, :, None].repeat(pred_len, 2)
        return Forecast(by_lead[..., 0], by_lead[..., 1:])
