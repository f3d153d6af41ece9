"""The pictures that are kept with a run."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from informer.data import Values
from informer.evaluation import Backtest, quantile_name
from informer.features import Shape

MOST_SERIES = 4


def _save(figure: Figure, path: Path) -> None:
    with warnings.catch_warnings(action="ignore"):  # the font lacks some scripts
        figure.savefig(path, dpi=100)


def forecast_against_actual(forecasts: Backtest, shape: Shape, path: Path) -> None:
    table, levels, pred_len = forecasts.panel.table, forecasts.levels, shape.pred_len
    newest = int(np.argmax(table.times[forecasts.origins]))
    origin = int(forecasts.origins[newest])
    rows = slice(origin - min(3 * pred_len, shape.seq_len), origin + pred_len)
    times = table.schema.clock.shown(table.times[rows].tz_localize(None))
    columns = range(shape.n_targets)[-MOST_SERIES:]
    figure = Figure((7, 1 + 1.4 * len(columns)), layout="constrained")
    panels = figure.subplots(len(columns), squeeze=False, sharex=True)[:, 0]
    for column, panel in zip(columns, panels, strict=True):
        panel.plot(times, table.values[rows, column], color="0.2", label="actual")
        panel.plot(times[-pred_len:], forecasts.point[newest, column], label="forecast")
        if forecasts.quantiles is not None and len(levels) > 1:
            low, *_, high = forecasts.quantiles[newest, column].T
            label = f"{quantile_name(levels[0])} to {quantile_name(levels[-1])}"
            panel.fill_between(times[-pred_len:], low, high, alpha=0.2, label=label)
        group = table.ids[table.group_of_row[origin]]
        name = table.schema.series_name(group, table.schema.targets[column])
        panel.set_ylabel(name, parse_math=False)
    if not table.schema.clock.numeric:
        panels[-1].xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    panels[0].set_title(f"The last held-out window, {len(columns)} of {len(table.series)} series")
    _save(figure, path)


def error_by_lead(errors: pd.DataFrame, path: Path) -> None:
    figure = Figure((7, 4), layout="constrained")
    panel = figure.subplots()
    marker = "." if len(errors) < 50 else ""
    panel.plot(errors.index, errors, label=list(errors.columns), marker=marker)
    panel.set(xlabel="steps ahead", ylabel="MAE, standardised", title="Error by lead time", ylim=0)
    panel.legend()
    _save(figure, path)


def loss_curves(losses: pd.DataFrame, path: Path) -> None:
    if losses.empty:
        return  # nothing was trained step by step
    figure = Figure((7, 3), layout="constrained")
    titles = {"train_loss": "Training loss", "validation_loss": "Validation loss"}
    for panel, (name, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        panel.plot(losses["step"], losses[name], marker=".")
        panel.set(xlabel="step", title=title)
    _save(figure, path)


def attention_map(layers: dict[str, Values], path: Path) -> None:
    if not layers:
        return  # the method has no attention
    weights = next(iter(layers.values())).mean((0, 1))
    tokens = len(weights)
    figure = Figure((5.5, 4.5), layout="constrained")
    panel = figure.subplots(subplot_kw={"title": "Attention in the first encoder layer"})
    image = panel.imshow(weights, extent=(tokens, 0, 0, tokens))
    figure.colorbar(image, label="weight, mean of heads and series")
    panel.set(xlabel="key: tokens before the forecast", ylabel="query: tokens before the forecast")
    _save(figure, path)
