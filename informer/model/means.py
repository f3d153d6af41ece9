"""The mean of a forecast, as the area under its quantiles."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from informer.data import Rows
from informer.evaluation import Backtest
from informer.features import Panel
from informer.model.fitted import Model

# Slices of the distribution, which are finer in the tails: rare sales owe all their mean to those.
LOWER_EDGES = np.array([0, 0.01, 0.03, 0.06, 0.1, 0.2, 0.35])
EDGES = np.concatenate([LOWER_EDGES, [0.5], 1 - LOWER_EDGES[::-1]])
MIDDLES = ((EDGES[1:] + EDGES[:-1]) / 2).round(3).tolist()


def with_means(
    model: Model, panel: Panel, origins: Rows, levels: Sequence[float]
) -> Iterator[Backtest]:
    """As `Model.backtest`, with the mean as the point forecast.

    It is taken before the band is stretched to fit q10 and q90, which say little of the tails.
    """
    calibration = replace(model.calibration, stretch=np.ones_like(model.calibration.stretch))
    unstretched = replace(model, calibration=calibration).backtest(
        replace(panel, stretch=np.ones_like(panel.stretch)), origins, MIDDLES
    )
    for batch, slices in zip(model.backtest(panel, origins, levels), unstretched, strict=True):
        yield replace(batch, point=slices.all_quantiles @ np.diff(EDGES))
