"""Signs that a forecast has learned nothing, or has cheated, whatever its score."""

from dataclasses import replace

import numpy as np

from informer.data import Values
from informer.errors import InformerError
from informer.evaluation.backtest import Backtest, backtest
from informer.features import Panel, Shape
from informer.methods import Method
from informer.methods.naive import repeat

FLAT_SHARE = 0.05  # of the data's own movement
SAME_FORECAST = 1e-3  # in deviations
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


def require_blind(method: Method, validation_forecasts: Backtest) -> None:
    """A method that reads what it should forecast would score well, win the gate, and then fail."""
    name, shape = method.settings.preset, method.shape
    panel, origin = validation_forecasts.panel, validation_forecasts.origins[-1:]
    group = panel.table.group_of(origin)
    rows = slice(origin[0] - shape.seq_len, origin[0] + shape.pred_len)
    window = replace(
        panel.table,
        ids=(panel.table.ids[group[0]],),
        starts=np.array([0, shape.seq_len + shape.pred_len]),
        times=panel.table.times[rows],
        values=panel.table.values[rows],
    )
    blanked = window.values.copy()
    blanked[shape.seq_len :, : len(window.schema.targets + window.schema.past)] = np.nan
    scaler, origin = panel.scaler.covering(window, window.ends), np.array([shape.seq_len])
    with_future, without = (
        next(backtest(method, Panel.of(table, scaler), origin, validation_forecasts.levels)).point
        for table in (window, replace(window, values=blanked))
    )
    tolerance = SAME_FORECAST * scaler.std[:, : shape.n_targets, None]
    if not (np.abs(with_future - without) <= tolerance).all():
        raise InformerError(
            f"{name} forecasts otherwise once the rows from the origin on are hidden. It must read "
            "none of them but the known-future inputs, and give the same forecast on every call."
        )
