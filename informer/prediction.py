"""What a model says of the steps after a table's last rows: its forecast, and its attention."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from informer.errors import InformerError, listed
from informer.fields import parse
from informer.model import Model
from informer.network import recorded_attention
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
    _leave_out(np.array(table.series)[~living], f"no value in the last {model.shape.seq_len} steps")
    if not np.isfinite(values.reshape(len(living), -1)[living]).all():
        raise InformerError(
            "The forecast is not finite; look for extreme values in the newest rows."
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


def _leave_out(names: Collection[str], why: str) -> None:
    if len(names):
        warnings.warn(f"Not forecast, with {why}: {listed(names)}.", stacklevel=2)


def _latest_windows(model: Model, table: Table) -> Windows:
    """Each series' latest rows, followed by the rows to forecast."""
    seq_len = model.shape.seq_len
    short = table.lengths < seq_len
    if short.all():
        raise InformerError(
            f"The model reads the last {seq_len} steps, and {table.lengths.max()} were given; "
            "pass more history."
        )
    _leave_out(np.array(table.ids)[short], f"fewer than {seq_len} steps of history")
    scaler = model.scaler.covering(table, table.ends)
    starts = np.maximum(table.starts[:-1], table.ends - 2 * seq_len)
    table = _extended(table.cut(starts, np.where(short, 0, table.starts[1:])), model.shape.pred_len)
    return replace(model, scaler=scaler).windows(table, table.ends)


def _extended(table: Table, pred_len: int) -> Table:
    """With exactly `pred_len` rows after each history, in which every known-future input is given."""
    schema, newest = table.schema, table.last_time
    known = np.isin(schema.columns, schema.future)
    ids, times, blocks, ended = [], [], [], []
    for group, rows, stop in zip(table.ids, table.spans(), table.starts[1:], strict=True):
        ahead = schema.clock.after(table.times[rows.stop - 1], pred_len)
        coming = np.full((pred_len, len(schema.columns)), np.nan)
        given = table.values[rows.stop : min(stop, rows.stop + pred_len)]
        coming[: len(given)] = given
        missing = np.isnan(coming) & known
        if not missing.any():
            ids.append(group)
            times.append(table.times[rows].append(ahead))
            blocks.append(np.concatenate([table.values[rows], coming]))
        elif ahead[-1] <= newest:  # a discontinued series must not stop the others
            ended.append(group)
        else:
            raise InformerError(
                f"The known-future inputs {listed(np.array(schema.columns)[missing.any(0)])} are "
                f"missing{f' for {group}' if group else ''} at "
                f"{listed(map(schema.clock.show, ahead[missing.any(1)]))}; give them for all "
                f"{pred_len} steps ahead."
            )
    _leave_out(ended, "a history that has ended and no known-future inputs")
    stamps, starts = pd.DatetimeIndex(times[0].append(times[1:])), np.cumsum([0, *map(len, blocks)])
    return replace(
        table, ids=tuple(ids), starts=starts, times=stamps, values=np.concatenate(blocks)
    )
