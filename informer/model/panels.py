"""Turns contexts into the panel that a model forecasts from: cleaned, scaled, and with shifts undone."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from informer.data import Rows, Table
from informer.features import Panel, first_negatives
from informer.model.contexts import origins_of, rows_kept, without_outliers, without_shifts
from informer.model.fitted import Model

VALUES_AT_A_TIME = 8_000_000  # in the contexts that are held in memory together
# A history that was repeated to fill the look-back seems steadier than the series is. With next to
# none, the band is this much wider.
MOST_WIDENING = 0.8


class Prepared(NamedTuple):
    panel: Panel
    set_aside: list[str]  # the values that were taken for missing
    short: list[str]  # the groups with less history than the look-back


def contexts_at_a_time(model: Model) -> int:
    values = (rows_kept(model.method) + model.shape.pred_len) * model.shape.n_channels
    return max(1, VALUES_AT_A_TIME // values)


def prepare(model: Model, table: Table, origins: Rows, contexts: Table) -> Prepared:
    """`contexts` were cut from `table` at `origins`."""
    contexts.require_finite()
    contexts, set_aside = without_outliers(contexts, model.shape)
    groups, seq_len = table.group_of(origins - 1), model.shape.seq_len
    scaler = model.scaler.covering(table, origins, groups)
    shortfall = (1 - (origins - table.starts[groups]) / seq_len).clip(0)
    (short,) = np.nonzero(shortfall)
    if len(short):  # a few days show their daily shape only once they are repeated
        ends, shapes = origins_of(contexts, model.shape)[short], scaler.shapes.copy()
        shapes[short] = model.scaler.covering(contexts, ends, short).shapes
        scaler = replace(scaler, shapes=shapes)
    panel = Panel.of(contexts, scaler)
    # A negative value may lie before the context, and one in it may have been set aside.
    earlier = first_negatives(table)[groups] < (origins - seq_len)[:, None]
    negatives = np.where(earlier, 0, panel.first_negatives)
    if model.settings.model.follow_shifts:
        panel = without_shifts(panel, model.shape)
    widening = 1 + MOST_WIDENING * shortfall[:, None, None] ** 2
    panel = replace(panel, first_negatives=negatives, stretch=widening * panel.stretch)
    return Prepared(panel, set_aside, [contexts.ids[group] or "the table" for group in short])
