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
    """As `Model.backtest`, with the mean as the point forecast."""
    for batch in model.backtest(panel, origins, sorted({*levels, *MIDDLES})):
        mean = batch.with_levels(MIDDLES).all_quantiles @ np.diff(EDGES)
        yield replace(batch.with_levels(levels), point=mean)
