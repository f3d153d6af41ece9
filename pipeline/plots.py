"""The pictures that are kept with a run."""

import warnings
from pathlib import Path

import pandas as pd
import torch
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from informer.model import Model
from informer.network import recorded_attention
from informer.prediction import quantile_name
from informer.split import Part
from informer.windows import Windows

MOST_SERIES = 4


def _save(figure: Figure, path: Path) -> None:
    with warnings.catch_warnings(action="ignore"):  # the font lacks some scripts
        figure.savefig(path, dpi=100)


def _last_origin(model: Model, windows: Windows, part: Part) -> torch.Tensor:
    return windows.origins(part, model.shape.seq_len, model.shape.pred_len)[-1:]


def forecast_against_actual(model: Model, windows: Windows, part: Part, path: Path) -> None:
    table = windows.table
    pred_len = model.shape.pred_len
    levels = sorted(model.settings.model.quantiles)
    (result,) = model.forecasts(windows, _last_origin(model, windows, part), levels)
    origin = int(result.batch.origins[0])
    rows = slice(origin - min(3 * pred_len, model.shape.seq_len), origin + pred_len)
    times = table.schema.clock.shown(table.times[rows].tz_localize(None))
    columns = range(model.shape.n_targets)[-MOST_SERIES:]
    figure = Figure((7, 1 + 1.4 * len(columns)), layout="constrained")
    panels = figure.subplots(len(columns), squeeze=False, sharex=True)[:, 0]
    for column, panel in zip(columns, panels, strict=True):
        panel.plot(times, table.values[rows, column], color="0.2", label="actual")
        panel.plot(times[-pred_len:], result.in_units(result.forecast)[0, column], label="forecast")
        if len(levels) > 1:
            low, high = (result.in_units(result.bands[..., edge])[0, column] for edge in (0, -1))
            label = f"{quantile_name(levels[0])} to {quantile_name(levels[-1])}"
            panel.fill_between(times[-pred_len:], low, high, alpha=0.2, label=label)
        name = table.schema.series_name(
            table.ids[table.group_of_row[origin]], table.schema.targets[column]
        )
        panel.set_ylabel(name, parse_math=False)
    if not table.schema.clock.numeric:
        panels[-1].xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    panels[0].set_title(f"The last held-out window, {len(columns)} of {len(table.series)} series")
    _save(figure, path)


def error_by_lead(errors: pd.DataFrame, path: Path) -> None:
    figure = Figure((7, 4), layout="constrained")
    panel = figure.subplots()
    panel.plot(errors.index, errors, label=list(errors.columns), marker="." * (len(errors) < 50))
    panel.set(xlabel="steps ahead", ylabel="MAE, standardised", title="Error by lead time", ylim=0)
    panel.legend()
    _save(figure, path)


def loss_curves(losses: pd.DataFrame, path: Path) -> None:
    if losses.empty:
        return  # nothing was trained step by step
    figure = Figure((7, 3), layout="constrained")
    titles = {"train_loss": "Training loss", "validation_loss": "Validation MSE, standardised"}
    for panel, (name, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        panel.plot(losses["step"], losses[name], marker=".")
        panel.set(xlabel="step", title=title)
    _save(figure, path)


def attention_map(model: Model, windows: Windows, part: Part, path: Path) -> None:
    with recorded_attention(model.method) as maps:
        list(model.forecasts(windows, _last_origin(model, windows, part), []))
    if not (recorded := next(iter(maps.values()), [])):
        return  # the forecast does not pass through a network
    weights = recorded[0].mean((0, 1))
    steps = len(weights) * getattr(model.method, "patch", 1)
    figure = Figure((5.5, 4.5), layout="constrained")
    panel = figure.subplots(subplot_kw={"title": "Attention in the first encoder layer"})
    image = panel.imshow(weights, extent=(steps, 0, 0, steps))
    figure.colorbar(image, label="weight, mean of heads and series")
    panel.set(xlabel="key: steps before the forecast", ylabel="query: steps before the forecast")
    _save(figure, path)
