"""Scores two models again, on the same windows, whose targets neither has seen."""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from informer.clock import DAY
from informer.errors import listed
from informer.model import Model
from informer.split import Part, Split
from informer.table import Rows, Table
from informer.windows import spread
from pipeline.gate import Comparison, GateSettings, Verdict, judge

MOST_DAYS = 14
MOST_WINDOWS = 20_000  # series times origins


def face(
    challenger: Model,
    champion: Model,
    table: Table,
    gate: GateSettings,
    *,
    provisional: bool,
    loss_accepted: bool,
) -> Verdict:
    """The gate's verdict. A champion that cannot read the table gives way only to a change that was meant."""
    old, new = champion.schema.clock, table.schema.clock
    resettled = champion.settings.data != challenger.settings.data
    if champion.shape.pred_len != challenger.shape.pred_len:
        return Verdict(
            "rejected",
            f"The champion forecasts {champion.shape.pred_len} steps; use another --name.",
        )
    if lost := [name for name in champion.schema.columns if name not in table.schema.columns]:
        return _unreadable(f"has no {listed(lost)}", meant=resettled or loss_accepted)
    if old != new:
        # With the same step, only the working hours or the day of the month have changed.
        same_step = (old.seconds, old.timezone) == (new.seconds, new.timezone)
        return _unreadable(
            f"has {new}, where the champion knows {old}", meant=resettled or same_step
        )
    outdated = (
        resettled
        or champion.settings.model.quantiles != challenger.settings.model.quantiles
        or champion.schema.targets != challenger.schema.targets
    )
    seen = [max(map(pd.Timestamp, model.seen_until.values())) for model in (challenger, champion)]
    behind = (seen[0] - seen[1]) / pd.Timedelta(days=1)
    return judge(compare(challenger, champion, table), behind, provisional, gate, outdated)


def _unreadable(change: str, meant: bool) -> Verdict:
    if meant:
        return Verdict("promoted", f"The champion cannot read the data, which now {change}.")
    return Verdict(
        "rejected", f"The data {change}; if that is meant, promote this version with --force."
    )


def compare(challenger: Model, champion: Model, table: Table) -> Comparison:
    """Each series counts the same, whatever its size, and so does each of the gate's days."""
    models, pred_len = (challenger, champion), challenger.shape.pred_len
    part = Split.by_horizon(table, pred_len, gate=True).held_out
    part = Part(
        np.maximum.reduce([part.starts, *(_unseen_from(model, table) for model in models)]),
        part.ends,
    )
    views = [model.windows(table.as_schema(model.schema), part.starts) for model in models]
    origins = views[0].origins(part, max(model.shape.seq_len for model in models), pred_len)
    targets = [name for name in challenger.schema.targets if name in champion.schema.targets]
    if not len(origins) or not targets:
        return Comparison(0, 0.0, 0.0)
    origins = spread(origins, max(4 * MOST_DAYS, MOST_WINDOWS // len(targets)))
    groups = table.group_of_row[origins]
    age = table.ends[groups] - pred_len - origins.numpy()
    shortest = min(table.schema.clock.steps(DAY), pred_len)
    day = age // max(shortest, math.ceil((age.max() + 1) / MOST_DAYS))

    own = [table.schema.targets.index(name) for name in targets]
    frozen = frozen_rows(table)
    sums = np.zeros((2, MOST_DAYS, len(table.ids), len(targets)))
    counts = np.zeros(sums.shape[1:])
    for which, (model, windows) in enumerate(zip(models, views, strict=True)):
        columns, done = [model.schema.targets.index(name) for name in targets], 0
        for result in model.forecasts(windows, origins, []):
            rows = result.batch.origins.numpy()[:, None] + np.arange(pred_len)
            forecast = np.nan_to_num(
                result.in_units(result.forecast)[:, columns].mT.numpy(), nan=np.inf
            )
            actual = np.where(frozen[rows, None], np.nan, table.values[rows][..., own])
            errors, here = np.abs(forecast - actual), slice(done, done := done + len(rows))
            np.add.at(sums[which], (day[here], groups[here]), np.nansum(errors, 1))
            np.add.at(counts, (day[here], groups[here]), (~np.isnan(errors)).sum(1) / 2)

    # A dead series has errors near zero, and their ratio is noise; the floor keeps it quiet.
    floor = 0.02 * views[0].scaler.std[:, own]
    usual = sums.sum((0, 1)) / (2 * counts.sum(0)).clip(1) + floor
    seen = counts.sum((1, 2))
    clean = seen > seen.max() / 2
    if not clean.any():
        return Comparison(0, 0.0, 0.0)
    new, old = ((sums / usual).sum((2, 3)) / seen.clip(1))[:, clean]
    return Comparison(
        int(clean.sum()),
        float(1 - (new.sum() + 1e-9) / (old.sum() + 1e-9)),
        float((new < old).mean()),
    )


def _unseen_from(model: Model, table: Table) -> Rows:
    """The first row of each group that the model was not fitted, stopped or calibrated on."""
    firsts = table.starts[:-1].copy()
    for i, (group, rows) in enumerate(zip(table.ids, table.spans(), strict=True)):
        if group in model.seen_until:
            firsts[i] += (table.times[rows] <= pd.Timestamp(model.seen_until[group])).sum()
    return firsts


def frozen_rows(table: Table) -> NDArray[np.bool_]:
    """Rows in stretches of about a day, or three steps, in which no target moves."""
    targets = table.values[:, : len(table.schema.targets)]
    moved = ((targets[1:] > targets[:-1]) | (targets[1:] < targets[:-1])).any(1)  # a blank does not
    stretch = np.cumsum(np.append(0, moved))
    return np.asarray(np.bincount(stretch)[stretch] >= max(3, table.schema.clock.steps(DAY)))
