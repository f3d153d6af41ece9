"""An ensemble's weights, from its members' forecasts of the same validation windows.

The weights that would have done best on a few weeks owe much to luck. So they are drawn towards
ones that only fall gently with each member's own loss, and those of a series or a band of lead
times towards the overall ones.
"""

import numpy as np

from informer.data import Rows, Values
from informer.evaluation import Backtest, Points, Validation, terms
from informer.evaluation.calibration import CALIBRATED_LEVELS, trust
from informer.features import lead_bands

PICKS = 10  # members are picked this often, with replacement, so a weight is a number of tenths
# With this many independent windows, what they show counts for half: overall, and in one part.
WINDOWS_FOR_ALL, WINDOWS_FOR_A_PART = 30, 60
# Those gentle weights fall with this power of the loss, or with half the root of the number of windows.
LEAST_POWER = 2
LEAST_WEIGHT = 0.05  # a member with less is not worth its time
LEAST_LOSS = 0.01  # in deviations, so that a constant series does not decide


class Losses:
    """The pinball loss of any mean of the members, with every series counting the same."""

    def __init__(self, members: list[Backtest]) -> None:
        points = [member.with_levels(CALIBRATED_LEVELS).standardised() for member in members]
        self.actual = points[0].actual
        # (members, origins, series, pred_len, 1 + levels). The point is scored as one more median.
        self.forecasts = np.stack(
            [
                np.concatenate([each.forecast[..., None], np.asarray(each.quantiles)], -1)
                for each in points
            ]
        )
        self.scale: Values | float = 1.0
        n_known = (~np.isnan(self.actual)).sum((0, 2)).clip(1)
        self.scale = (self.of(self.forecasts.mean(0)).sum(1) / n_known)[:, None] + LEAST_LOSS

    def of(self, forecast: Values) -> Values:
        """(series, pred_len), summed over the origins."""
        levels = (0.5, *CALIBRATED_LEVELS)
        found = terms(Points(self.actual, forecast[..., 0], forecast, levels))
        return np.asarray(found["pinball"].sum(0) / len(levels) / self.scale)

    def best_weights(self, parts: Rows) -> Values:
        """(members, series, pred_len), the same within each of `parts`, which is (series, pred_len).

        Each part keeps picking the member that improves the mean of its picks most.
        """
        total, counts = (
            np.zeros_like(self.forecasts[0]),
            np.zeros((len(self.forecasts), *parts.shape)),
        )
        for n_picks in range(1, PICKS + 1):
            losses = (self.of((total + forecast) / n_picks) for forecast in self.forecasts)
            picks = np.argmin([np.bincount(parts.ravel(), each.ravel()) for each in losses], 0)[
                parts
            ]
            for member, forecast in enumerate(self.forecasts):
                counts[member] += picks == member
                total += np.where((picks == member)[..., None], forecast, 0)
        return counts / PICKS


def choose_weights(members: list[Backtest], validation: Validation) -> Values:
    """(members, series, pred_len). `members` are their forecasts of the validation's windows."""
    losses, pooled = Losses(members), validation.pooled_evidence
    _, n_series, pred_len = losses.actual.shape
    series, leads = np.indices((n_series, pred_len))

    alone = np.array([losses.of(forecast).sum() for forecast in losses.forecasts])
    power = max(LEAST_POWER, pooled**0.5 / 2)
    gentle = ((alone.min() + LEAST_LOSS) / (alone + LEAST_LOSS))[:, None, None] ** power
    gentle /= gentle.sum()
    overall = losses.best_weights(np.zeros_like(series))
    weights = gentle + (overall - gentle) * trust(pooled, WINDOWS_FOR_ALL)
    kept = weights[:, :1, :1] >= min(LEAST_WEIGHT, weights.max())

    for parts, windows in ((series, validation.evidence), (lead_bands(pred_len)[leads], pooled)):
        if parts.any():
            weights += (losses.best_weights(parts) - overall) * trust(windows, WINDOWS_FOR_A_PART)
    weights = np.where(kept, weights.clip(1e-6), 0)
    return np.asarray(weights / weights.sum(0))
