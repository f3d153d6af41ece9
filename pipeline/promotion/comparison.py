"""Scores two models again, on the same windows, whose targets neither has seen."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from informer.data import DAY, Flags, Part, Rows, Split, Table
from informer.evaluation import Backtest, Points, sample_origins, terms
from informer.features import Panel
from informer.model import Model
from pipeline.params import GateSettings

MOST_DAYS = 14
LEAST_ORIGINS = 2 * MOST_DAYS  # however slow a method is
LEAST_ERROR = 0.02  # in deviations: a dead series has errors near zero, and their ratio is noise


class Comparison(NamedTuple):
    days: int  # clean ones, of up to 14; a "day" is longer where the gate is
    gain: float  # the share of the champion's error that the challenger removes
    wins: float  # the share of days on which it is ahead

    def clear(self, gate: GateSettings) -> bool:
        return (
            self.days >= gate.min_days
            and self.gain >= gate.margin
            and self.wins >= gate.consistency
        )

    def __str__(self) -> str:
        change = f"{abs(self.gain):.2%} {'lower' if self.gain >= 0 else 'higher'}"
        return (
            f"its error is {change} than the champion's, and lower on "
            f"{round(self.wins * self.days)} of {self.days} days"
        )


NOTHING_TO_COMPARE = Comparison(days=0, gain=0.0, wins=0.0)


def compare(challenger: Model, champion: Model, table: Table) -> Comparison:
    """Forecasts the gate's windows that are new to both, and weighs the two."""
    models = (challenger, champion)
    gate_rows = Split.by_horizon(table, challenger.shape.pred_len, gate=True).held_out
    starts = np.maximum.reduce([gate_rows.starts, *(model.first_unseen(table) for model in models)])
    panels = [model.panel(table.as_schema(model.schema), starts) for model in models]
    origins = shared_origins(models, panels[0], Part(starts, gate_rows.ends))
    if not len(origins):
        return NOTHING_TO_COMPARE
    new, old = (
        Backtest.joined(model.backtest(panel, origins, challenger.settings.model.levels))
        for model, panel in zip(models, panels, strict=True)
    )
    return weigh(new, old)


def shared_origins(models: Sequence[Model], panel: Panel, part: Part) -> Rows:
    """A sample of the windows in `part` for which every model has its look-back."""
    longest = max((model.shape for model in models), key=lambda shape: shape.seq_len)
    methods = [model.method for model in models]
    return sample_origins(panel, panel.origins(part, longest), methods, LEAST_ORIGINS)


def weigh(new: Backtest, old: Backtest) -> Comparison:
    """Of forecasts with the same origins and levels. Each series counts the same, and each day.

    The error is the pinball loss of the quantiles, and of the point forecast as a median.
    """
    table, origins, pred_len = new.panel.table, new.origins, new.point.shape[-1]
    targets = [name for name in table.schema.targets if name in old.panel.table.schema.targets]
    if not targets:
        return NOTHING_TO_COMPARE
    frozen = frozen_rows(table)[origins[:, None, None] + np.arange(pred_len)]
    cells = _gate_days(table, origins, pred_len), table.group_of(origins)
    # Both are (models, days, groups, targets).
    errors, counts = np.zeros((2, 2, MOST_DAYS, len(table.ids), len(targets)))
    for which, forecasts in enumerate((new, old)):
        columns = [forecasts.panel.table.schema.targets.index(name) for name in targets]
        actual = np.where(frozen, np.nan, forecasts.actual[:, columns])
        point, quantiles = (
            np.nan_to_num(values[:, columns], nan=np.inf)
            for values in (forecasts.point, forecasts.all_quantiles)
        )
        found = terms(Points(actual, point, quantiles, forecasts.levels))
        loss = found["absolute"] / 2 + found.get("pinball", 0)
        np.add.at(errors[which], cells, loss.sum(-1))
        np.add.at(counts[which], cells, found["points"].sum(-1))

    deviations = new.panel.scaler.std[:, [table.schema.targets.index(name) for name in targets]]
    usual_error = errors.sum((0, 1)) / counts.sum((0, 1)).clip(1) + LEAST_ERROR * deviations
    points_by_day = counts[0].sum((1, 2))
    windows_by_day = np.bincount(cells[0], minlength=MOST_DAYS)
    points_by_window = points_by_day / windows_by_day.clip(1)
    # A day counts if it is mostly known, and is not the stub that a short gate begins with.
    clean = (points_by_window > points_by_window.max() / 2) & (
        windows_by_day > windows_by_day.max() / 5
    )
    if not clean.any():
        return NOTHING_TO_COMPARE
    new_by_day, old_by_day = (errors / usual_error).sum((2, 3))[:, clean] / points_by_day[clean]
    return Comparison(
        days=int(clean.sum()),
        gain=float(1 - (new_by_day.sum() + 1e-9) / (old_by_day.sum() + 1e-9)),
        wins=float((new_by_day < old_by_day).mean()),
    )


def _gate_days(table: Table, origins: Rows, pred_len: int) -> Rows:
    """Which of up to 14 equal stretches each origin is in, counted back from the newest."""
    steps = table.schema.clock.count(table.times[origins])
    age = steps.max() - steps
    shortest = min(table.schema.clock.steps(DAY), pred_len)
    return np.asarray(age // max(shortest, math.ceil((age.max() + 1) / MOST_DAYS)))


def frozen_rows(table: Table) -> Flags:
    """Rows in stretches of about a day, or three steps, in which no target moves."""
    targets = table.values[:, : len(table.schema.targets)]
    moved = ((targets[1:] > targets[:-1]) | (targets[1:] < targets[:-1])).any(1)  # a blank does not
    stretch = np.cumsum(np.append(0, moved))
    return np.asarray(np.bincount(stretch)[stretch] >= max(3, table.schema.clock.steps(DAY)))
