"""A method with all that surrounds it: the schema, the scaler, calibration and bounds."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from informer.data import Part, Rows, Schema, Split, Table
from informer.errors import InformerError, listed
from informer.evaluation import Backtest, Calibration, backtest, sample_origins, summarise
from informer.features import Panel, Scaler, Shape
from informer.methods import BASELINES, Method, choose_shape, method_class
from informer.progress import Tracker
from informer.settings import Settings

logger = logging.getLogger(__name__)

SAME_FORECAST = 1e-3  # in deviations


@dataclass(frozen=True)
class Model:
    settings: Settings
    schema: Schema
    scaler: Scaler
    method: Method
    calibration: Calibration
    seen_until: dict[str, str]  # for each group, the last row that anything was learned from
    validation: dict[str, float]  # scores from before the model caught up with those rows

    @classmethod
    def fit(
        cls,
        settings: Settings,
        table: Table,
        split: Split,
        *,
        scaler: Scaler | None = None,
        tracker: Tracker | None = None,
        catch_up: bool = True,
    ) -> Self:
        """Fits on the training rows, and calibrates on the validation rows.

        With `catch_up`, it then learns from those too. The method is never given held-out rows.
        """
        table.require_finite()
        table.schema.require_columns(settings.data.bounds)
        table, split = split.without_held_out(table)
        scaler = scaler or Scaler.fit(table, split.train.ends, settings.data.holidays)
        panel = Panel.of(table, scaler)
        shape = choose_shape(settings, panel, split)
        method = method_class(settings.model.preset)(settings.model, settings.train, shape)
        method.tracker = tracker or Tracker()
        _name_unused_inputs(method, table.schema)
        method.fit(panel, split)

        usable = panel.trainable(split.validation, shape)
        all_origins = np.flatnonzero(usable.any(0))
        origins, levels = sample_origins(all_origins, shape), settings.model.levels
        validation_forecasts = Backtest.joined(backtest(method, panel, origins, levels))
        _require_sound(method, validation_forecasts)
        counted = usable[:, origins].T
        calibration = Calibration.fit(validation_forecasts, counted, len(all_origins), shape)
        model = cls(settings, table.schema, scaler, method, calibration, _last_rows(table), {})
        validation = summarise([model._finished(validation_forecasts)])
        if catch_up:
            method.refit(panel, split)
        return replace(model, validation=validation)

    def refit(self, table: Table) -> Self:
        """Lets the method learn from all of `table`. Its choices and its calibration stay."""
        split = Split.by_horizon(table, self.shape.pred_len, gate=False)
        table, split = split.without_held_out(table)
        panel = self.panel(table, split.train.ends)
        if not panel.trainable(split.validation, self.shape).any():
            raise InformerError(
                f"The model reads {self.shape.seq_len} steps, and this table has no window that "
                "long to learn from; pass more history, or fit afresh."
            )
        self.method.refit(panel, split)
        seen_until = dict(self.seen_until)
        for group, last in _last_rows(table).items():
            seen_until[group] = max(last, seen_until.get(group, last), key=pd.Timestamp)
        return replace(self, seen_until=seen_until)

    @property
    def name(self) -> str:
        """Of the method."""
        return self.settings.model.preset

    @property
    def shape(self) -> Shape:
        return self.method.shape

    def panel(self, table: Table, known_until: Rows) -> Panel:
        """`table` as this model reads it. A new series is scaled by its rows before `known_until`."""
        return Panel.of(table, self.scaler.covering(table, known_until))

    def backtest(
        self, panel: Panel, origins: Rows, levels: Sequence[float] | None = None
    ) -> Iterator[Backtest]:
        """Forecasts from each origin, in batches, with quantiles and within the bounds."""
        levels = self.settings.model.levels if levels is None else levels
        return map(self._finished, backtest(self.method, panel, origins, levels))

    def backtest_sample(self, panel: Panel, part: Part) -> Backtest:
        """Forecasts of the windows in `part`, or of an even spread of them."""
        origins = sample_origins(panel.origins(part, self.shape), self.shape)
        return Backtest.joined(self.backtest(panel, origins))

    def _finished(self, raw: Backtest) -> Backtest:
        point, quantiles = raw.point, raw.quantiles
        if quantiles is None:
            quantiles = self.calibration.quantiles(raw, raw.levels, self.shape)
        if bounds := self.settings.data.bounds:
            limits = np.array(
                [bounds.get(name, (None, None)) for name in self.schema.targets], float
            )
            low = np.nan_to_num(limits[:, :1], nan=-np.inf)  # (series, 1)
            high = np.nan_to_num(limits[:, 1:], nan=np.inf)
            point, quantiles = (
                point.clip(low, high),
                quantiles.clip(low[..., None], high[..., None]),
            )
        return replace(raw, point=point, quantiles=quantiles)


def _last_rows(table: Table) -> dict[str, str]:
    last = table.times[table.starts[1:] - 1]
    return {group: time.isoformat() for group, time in zip(table.ids, last, strict=True)}


def _name_unused_inputs(method: Method, schema: Schema) -> None:
    unused: list[str] = []
    if not method.abilities.other_columns:
        unused += schema.past
    if not method.abilities.future_inputs:
        unused += schema.future
    if unused and method.settings.preset not in BASELINES:
        logger.info("%s does not use the inputs %s.", method.settings.preset, listed(unused))


def _require_sound(method: Method, validation_forecasts: Backtest) -> None:
    """A method that reads what it should forecast would score well, win the gate, and then fail."""
    name, shape = method.settings.preset, method.shape
    if not np.isfinite(validation_forecasts.point).all():
        raise InformerError(f"{name} gave forecasts that are not finite on the validation rows.")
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
