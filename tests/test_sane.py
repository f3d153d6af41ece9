"""What a forecaster expects of the default, without any setting."""

import warnings

import holidays
import numpy as np
import pandas as pd
import pytest

from informer import Forecaster, ForecastWarning
from tests.data import TINY, hourly, noiseless

SMALL = TINY | {"max_steps": 60, "n_trees": 100, "n_samples": 15_000}
VALUES = ["forecast", "q10", "q90"]


def fit(frame, **settings):
    return Forecaster(**SMALL | settings).fit(frame)


def solar(rows):
    clouds = np.random.default_rng(0).uniform(0.05, 1, rows // 24 + 1).repeat(24)[:rows]
    sun = np.sin(2 * np.pi * (np.arange(rows) % 24 - 6) / 24).round(6).clip(0)
    return hourly(rows)[["date"]].assign(power=sun * clouds)


@pytest.mark.parametrize("preset", ["default", "ridge"])
def test_solar_power_is_never_negative_and_zero_at_night(preset):
    result = Forecaster(**SMALL, preset=preset).backtest(solar(2400), windows=10)
    night, noon = result[result["actual"] == 0], result[result["time"].dt.hour == 12]
    assert (result[VALUES] >= 0).all(axis=None)
    assert (night[VALUES] == 0).all(axis=None)
    assert (noon["q90"] - noon["q10"]).min() > 0.2


def test_the_floor_lifts_once_a_negative_value_is_seen():
    frame = hourly().assign(temp=lambda frame: (frame["temp"] - 8).abs())
    model = fit(frame[:600], preset="ridge", seq_len=48)
    lowest = lambda rows: model.predict(rows, quantiles=[0.001])["q0.1"].min()
    assert lowest(frame) == 0
    frame.loc[700, "temp"] = -0.1  # after the fit, and long before the look-back
    assert lowest(frame) < 0
    model = fit(frame, preset="ridge", seq_len=48)
    assert lowest(frame[-100:]) < 0


def test_a_new_series_with_three_days_of_history_gets_a_forecast_and_a_wider_band():
    whole = lambda seed: hourly(1200, seed)[["date", "load"]].assign(id=f"s{seed}")
    model = fit(pd.concat([whole(0), whole(1)]))
    with pytest.warns(ForecastWarning, match="short history, with a wider band: s2"):
        young = model.predict(pd.concat([whole(0), whole(2)[-72:]]))[24:]
    grown = model.predict(whole(2))
    assert np.abs(young["forecast"] - noiseless(1200, 24)).mean() < 45
    assert (young["q90"] - young["q10"]).mean() > 1.2 * (grown["q90"] - grown["q10"]).mean()


@pytest.fixture(scope="module")
def steady():
    return fit(hourly(3000)[["date", "load"]])


@pytest.mark.parametrize("factor", [2, 0.1, 0])
def test_the_forecast_follows_within_two_days_when_the_level_doubles_or_the_plant_shuts(
    steady, factor
):
    frame = hourly(3400)[["date", "load"]]
    frame.loc[3400 - 48 :, "load"] *= factor
    forecast = steady.predict(frame)["forecast"]
    assert np.abs(forecast - factor * noiseless(3400, 24)).mean() < 100


def test_a_holiday_changes_the_days_shape():
    times = pd.date_range("2021-01-01", "2024-05-09 23:00", freq="h")
    off = (times.day_of_week > 4) | times.normalize().isin(
        pd.DatetimeIndex(list(holidays.country_holidays("DE", years=range(2021, 2025))))
    )
    noise = np.random.default_rng(0).normal(0, 1, len(times))
    office = np.where(~off & (times.hour >= 8) & (times.hour < 18), 80 + 3 * noise, 2 + 0.1 * noise)
    frame = pd.DataFrame({"time": times, "office": office})[:-24]  # up to Ascension Day
    forecast = fit(frame, holidays="DE", n_samples=40_000).predict(frame)["forecast"]
    assert np.abs(forecast - 2).max() < 12


def test_intermittent_counts_get_a_sensible_forecast_and_band():
    random = np.random.default_rng(0)
    counts = random.poisson(np.linspace(0.1, 3, 30), (120, 30))
    frame = pd.DataFrame(counts, pd.date_range("2015-01-01", periods=120, freq="MS"))
    with warnings.catch_warnings(action="ignore"):
        result = Forecaster(**SMALL, pred_len=6).backtest(frame, windows=2)
    means = result.groupby("series", sort=False)[VALUES].mean()
    assert means["forecast"][:3].mean() < 0.4 < 2.2 < means["forecast"][-5:].mean() < 3.4
    assert (result["q10"] >= 0).all()
    assert result["actual"].between(result["q10"] - 0.5, result["q90"] + 0.5).mean() > 0.7
