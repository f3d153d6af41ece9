"""Signs that a forecast has learned nothing, whatever its score."""

import numpy as np

from informer.data import Values
from informer.evaluation.backtest import Backtest
from informer.features import Shape
from informer.methods.naive import repeat

FLAT_SHARE = 0.05  # of the data's own movement
COPY_SHARE = 0.1  # of the forecast's error


def diagnose(result: Backtest, shape: Shape) -> list[str]:
    known = ~np.isnan(result.actual)
    _, std = result.panel.moments(result.origins)

    def distance(first: Values, second: Values) -> float:
        return float((np.abs(first - second) / std).sum(where=known))

    def movement(values: Values) -> float:
        level = values.sum(-1, keepdims=True, where=known) / known.sum(-1, keepdims=True).clip(1)
        return distance(values, level)

    delays = {min(delay, shape.seq_len) for delay in (1, shape.season, shape.pred_len)}
    copies = (repeat(result.panel, result.origins, delay, shape.pred_len) for delay in delays)
    from_a_copy = min(distance(result.point, copy) for copy in copies)
    flags = []
    if movement(result.point) < FLAT_SHARE * movement(result.actual):
        flags.append("The forecast is flat: it moves less than a twentieth as much as the data.")
    if from_a_copy < COPY_SHARE * distance(result.point, result.actual):
        flags.append("The forecast is only a delayed copy of its input.")
    return flags
