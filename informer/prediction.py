"""What a model says of the steps after a table's last rows: its forecast, and its attention."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from informer.errors import InformerError, listed
from informer.model import Model
from informer.network import recorded_attention
from informer.parsing import parse
from informer.table import Table
from informer.windows import Windows


def quantile_name(level: float) -> str:
    return f"q{100 * level:g}"


def forecast(model: Model, table: Table, quantiles: Sequence[float] | None = None) -> pd.DataFrame:
    chosen = model.settings.model
    if quantiles is not None:
        chosen = parse(type(chosen), {"quantiles": list(quantiles)}, "model")
    levels, pred_len = sorted(set(chosen.quantiles)), model.shape.pred_len
    windows = _latest_windows(model, table)
    table, targets = windows.table, model.schema.targets
    origins = torch.from_numpy(table.ends).to(windows.device)
    parts = [
        torch.stack(
            [part.in_units(values) for values in (part.forecast, *part.bands.unbind(-1))], -1
        )
        for part in model.forecasts(windows, origins, levels)
    ]
    low, high = model.bounds()[..., None, None]
    # (groups, targets, pred_len, 1 + levels)
    values = torch.cat(parts).cpu().numpy().clip(low, high)
    rows = np.repeat(table.ends, len(targets))[:, None] + np.arange(pred_len)
    result = pd.DataFrame(
        values.reshape(-1, values.shape[-1]), columns=["forecast", *map(quantile_name, levels)]
    )
    result.insert(0, "time", model.schema.clock.shown(table.times[rows.ravel()]))
    result.insert(0, "series", np.repeat(table.series, pred_len))

    alive = windows.whole(origins).take(windows.observed, -model.shape.seq_len, 0).any(-1)
    living = alive.flatten().cpu().numpy()
    if not living.all():
        dead = listed(np.array(table.series)[~living])
        warnings.warn(
            f"Not forecast, with no value in the last {model.shape.seq_len} steps: {dead}.",
            stacklevel=3,
        )
    return result[np.repeat(living, pred_len)].reset_index(drop=True)


def attention(model: Model, table: Table) -> dict[str, NDArray[np.float32]]:
    windows = _latest_windows(model, table)
    with recorded_attention(model.method) as maps:
        list(model.forecasts(windows, torch.from_numpy(windows.table.ends).to(windows.device), []))
    return {
        name.removeprefix("network."): torch.cat(parts).cpu().numpy()
        for name, parts in maps.items()
        if parts
    }


def _latest_windows(model: Model, table: Table) -> Windows:
    """Each series' latest rows, followed by the rows to forecast."""
    seq_len, pred_len, clock = model.shape.seq_len, model.shape.pred_len, model.schema.clock
    short = table.lengths < seq_len
    if short.all():
        raise InformerError(
            f"The model reads the last {seq_len} steps, and {table.lengths.max()} were given; "
            "pass more history."
        )
    if short.any():
        names = listed(np.array(table.ids)[short])
        warnings.warn(
            f"Not forecast, with fewer than {seq_len} steps of history: {names}.", stacklevel=4
        )
        table = table.cut(table.starts[:-1], np.where(short, 0, table.starts[1:]))
    scaler = model.scaler.covering(table, table.ends)
    table = table.cut(np.maximum(table.starts[:-1], table.ends - 2 * seq_len), table.starts[1:])

    times, blocks, n_future = [], [], len(model.schema.future)
    for group, rows, stop in zip(table.ids, table.spans(), table.starts[1:], strict=True):
        ahead = clock.after(table.times[rows.stop - 1], pred_len)
        coming = np.full((pred_len, table.values.shape[1]), np.nan)
        given = table.values[rows.stop : min(stop, rows.stop + pred_len)]
        coming[: len(given)] = given
        if n_future and (missing := np.isnan(coming[:, -n_future:])).any():
            names = listed(np.array(model.schema.future)[missing.any(0)])
            raise InformerError(
                f"The known-future inputs {names} are missing{f' for {group}' if group else ''} at "
                f"{listed(map(clock.show, ahead[missing.any(1)]))}; give them for all {pred_len} "
                "steps ahead."
            )
        times += [table.times[rows], ahead]
        blocks += [table.values[rows], coming]
    starts = np.cumsum([0, *(table.lengths + pred_len)])
    stamps = pd.DatetimeIndex(times[0].append(times[1:]))
    table = replace(table, starts=starts, times=stamps, values=np.concatenate(blocks))
    return replace(model, scaler=scaler).windows(table, table.ends)
