"""What is done to every method's forecasts before anyone sees them."""

from dataclasses import replace

import numpy as np

from informer.evaluation import Backtest
from informer.features import Shape, always_zero
from informer.settings import EVERY_COLUMN, Settings


def finished(
    forecasts: Backtest, settings: Settings, shape: Shape, negative_before: list[str]
) -> Backtest:
    """`negative_before` names the series that had a negative value when the model was fitted."""
    return _within_bounds(_shifted(_stretched(forecasts)), settings, shape, negative_before)


def _stretched(forecasts: Backtest) -> Backtest:
    """As the panel asks, and on holidays, of which the validation rows show too few."""
    panel, groups = forecasts.panel, forecasts.panel.table.group_of(forecasts.origins)
    stretch, holiday_spread = panel.stretch[groups, :, None], panel.scaler.holiday_spread[groups]
    if (holiday_spread > 1).any():
        holiday = panel.on_holiday(forecasts.origins, forecasts.point.shape[-1])
        stretch = stretch * np.where(holiday, holiday_spread[..., None], 1)[..., None]
    return forecasts if (stretch == 1).all() else forecasts.stretched(stretch)


def _shifted(forecasts: Backtest) -> Backtest:
    """From the old regime, in which the method has forecast, into the new; see `features.shifts`."""
    panel, origins = forecasts.panel, forecasts.origins
    if not panel.shifts:
        return forecasts
    values = np.concatenate([forecasts.point[..., None], forecasts.all_quantiles], -1)
    places = {group: place for place, group in enumerate(panel.table.group_of(origins))}
    for (group, target), shift in panel.shifts.items():
        if (place := places.get(group)) is not None:
            mean, std = panel.scaler.mean[group, target], panel.scaler.std[group, target]
            ahead = target, slice(origins[place], origins[place] + values.shape[2]), None
            seasonal = panel.seasonal[ahead] + panel.dated[ahead]
            scaled = (values[place, target] - mean) / std
            values[place, target] = shift.redo(scaled, seasonal) * std + mean
    return replace(forecasts, point=values[..., 0], quantiles=values[..., 1:])


def _within_bounds(
    forecasts: Backtest, settings: Settings, shape: Shape, negative_before: list[str]
) -> Backtest:
    """A bound that the user gave outranks what the series' past suggests."""
    panel, origins, bounds = forecasts.panel, forecasts.origins, settings.data.bounds
    for_all = bounds.get(EVERY_COLUMN, (None, None))
    limits = np.array([bounds.get(name, for_all) for name in panel.table.schema.targets], float)
    low, high = limits[:, :1], limits[:, 1:]  # (series, 1), and NaN where there is none
    point, quantiles = forecasts.point, forecasts.all_quantiles
    if settings.model.respect_zero:
        known_negative = np.isin(panel.table.series, negative_before).reshape(-1, panel.n_targets)
        groups = panel.table.group_of(origins)
        negative = known_negative[groups] | (panel.first_negatives[groups] < origins[:, None])
        low = np.where(np.isnan(low) & ~negative[..., None], 0, low)
        if (zero := always_zero(panel, origins, shape)).any():
            point, quantiles = np.where(zero, 0, point), np.where(zero[..., None], 0, quantiles)
    low, high = np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf)
    point, quantiles = point.clip(low, high), quantiles.clip(low[..., None], high[..., None])
    return replace(forecasts, point=point, quantiles=quantiles)
