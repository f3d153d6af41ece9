"""How a method would have done: a fit at one cut-off, and forecasts from that and the later ones.

Each forecast is the one that `predict` gives on the rows before its cut-off.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from informer.data import Rows, Schema, Split, Table, rows_needed
from informer.errors import InformerError
from informer.evaluation import actuals
from informer.features import require_named_series
from informer.model.contexts import cut_contexts, missing_inputs
from informer.model.fitted import Model
from informer.model.panels import contexts_at_a_time
from informer.model.prediction import Prediction, context_panel, forecast_contexts, long_enough
from informer.progress import progress_bar
from informer.reading import read
from informer.settings import Settings


def last_cutoffs(table: Table, pred_len: int, windows: int, step: int) -> pd.DatetimeIndex:
    """The cut-offs of windows `step` rows apart, the last of which ends at the table's last row."""
    timeline = table.history().times.unique().sort_values()
    last = len(timeline) - pred_len
    first = last - (windows - 1) * step
    if first < rows_needed(pred_len):
        most = max(0, (last - rows_needed(pred_len)) // step + 1)
        raise InformerError(
            f"{len(timeline):,} rows allow at most {most:,} windows, as a fit needs "
            f"{rows_needed(pred_len)} rows before the first; add history, or ask for fewer."
        )
    return timeline[first : last + 1 : step]


def rolling_forecasts(
    settings: Settings, frame: pd.DataFrame, table: Table, cutoffs: pd.DatetimeIndex, refit: int = 0
) -> Prediction:
    """`table` is all of `frame`, as it was read. With `refit`, a new fit follows every so many cut-offs.

    The result has the columns series, origin, time, actual, forecast and the quantiles.
    """
    require_named_series(settings.data.holidays, table)
    result = Prediction()
    parts: list[pd.DataFrame] = []
    for first in range(0, len(cutoffs), refit or len(cutoffs)):
        served = cutoffs[first : first + (refit or len(cutoffs))]
        model = _fit_before(settings, frame, table.schema, served[0])
        same_reading = model.schema == table.schema
        as_read = table if same_reading else read(frame, settings.data, like=model.schema)
        parts += _forecasts(model, as_read, served, result)
    if not parts:
        raise InformerError(" ".join(["No window could be forecast.", *result.notes]))
    # A gap gives several cut-offs the same last row, which may fall to two fits.
    forecasts = pd.concat(parts).drop_duplicates(["series", "origin", "time"])
    never = set(table.series) - set(forecasts["series"].unique())
    named = {name for names in result.left_out.values() for name in names}
    result.leave_out(sorted(never - named), "no window in this period")
    order = pd.Index(table.series).get_indexer(pd.Index(forecasts["series"]))
    result.frame = forecasts.iloc[np.argsort(order, kind="stable")].reset_index(drop=True)
    result.frame.insert(3, "actual", actuals(result.frame, table))
    return result


def _fit_before(
    settings: Settings, frame: pd.DataFrame, whole: Schema, cutoff: pd.Timestamp
) -> Model:
    """The table is read afresh, since even its columns' roles must not follow from later rows."""
    data = settings.data.changed(id_column=whole.id_column or None)  # early rows may have one id
    table = read(frame, data, as_of=whole.clock.show(cutoff))
    table = table.cut(table.starts[:-1], table.ends_before(pd.DatetimeIndex([cutoff]))[:, 0])
    return Model.fit(settings, table, Split.by_horizon(table, settings.window.pred_len, gate=False))


def _forecasts(
    model: Model, table: Table, cutoffs: pd.DatetimeIndex, result: Prediction
) -> Iterator[pd.DataFrame]:
    shape = model.shape
    ends = table.ends_before(cutoffs)  # (groups, cutoffs)
    running = (ends > table.starts[:-1, None]) & (ends < table.ends[:, None])
    every_origin = np.unique(ends[running])
    every_group = table.group_of(every_origin)
    enough = long_enough(model, table, every_group, every_origin, result)
    every_origin, every_group = every_origin[enough], every_group[enough]

    size = contexts_at_a_time(model)
    with progress_bar("Origins", len(every_origin)) as progress:
        for first in range(0, len(every_origin), size):
            groups, origins = every_group[first : first + size], every_origin[first : first + size]
            progress.update(len(origins))
            contexts = cut_contexts(table, groups, origins, model.method)
            lacking = np.asarray(missing_inputs(contexts, shape).any((1, 2)))
            result.leave_out(_windows(table, origins[lacking]), "no known-future inputs")
            if lacking.all():
                continue
            panel = context_panel(model, table, origins, contexts, ~lacking, result)
            yield forecast_contexts(model, panel, model.settings.model, result)


def _windows(table: Table, origins: Rows) -> list[str]:
    last_rows = map(table.schema.clock.show, table.times[origins - 1])
    groups = (table.ids[group] for group in table.group_of(origins))
    return [f"{group} after {last}".strip() for group, last in zip(groups, last_rows, strict=True)]
