"""Prints where the default's 80% band covers least: by hour, far ahead, on holidays, on new series.

    python -m benchmarks.bands

It forecasts half a year or more after one fit, since twenty windows are too few to judge a single hour.
"""

import os
import warnings
from pathlib import Path

import pandas as pd

from benchmarks.tasks import TASKS, certainly_zero
from informer import Forecaster

WINDOWS = {"gefcom_load": 365, "spain_load": 365, "gefcom_solar": 180, "proenfo_gfc14": 26}
NEW_SERIES_DAYS = (3, 7, 14)


def over_months(name: str) -> dict[str, float]:
    task = TASKS[name]
    frame = task.frame(development=True)
    forecaster = Forecaster(pred_len=task.pred_len, time_column="time", **task.settings)
    forecasts = forecaster.backtest(frame, WINDOWS[name])
    is_certain = certainly_zero(forecasts)
    ours = forecaster.settings.model.preset

    def coverage(by: str) -> pd.Series:
        scores = forecaster.score(forecasts, frame, by)
        return scores[scores["method"] == ours].set_index(by)["coverage"]

    inside = forecasts["actual"].between(forecasts["q10"], forecasts["q90"])
    found = {
        "all": inside[~is_certain & forecasts["actual"].notna()].mean(),
        "worst hour": coverage("hour").min(),
        "last quarter of the leads": coverage("lead").tail(task.pred_len // 4).mean(),
    }
    if forecaster.settings.data.holidays:
        found["holidays"] = coverage("holiday")[True]
    return found


def of_new_series() -> dict[int, float]:
    """Half of 203 electricity clients are trained on, and the others arrive with a few days."""
    wide = pd.read_csv(Path(os.environ["INFORMER_DATA_MIRROR"], "ECL_203clients_1000h.csv"))
    frame = wide.melt("date", var_name="id").assign(step=lambda rows: rows.index % len(wide))
    is_new = frame["id"].isin(wide.columns[1::2])
    origins = range(len(wide) - 7 * 24, len(wide), 24)
    forecaster = Forecaster(ignore_columns="step").fit(
        frame[~is_new & (frame["step"] < origins[0])]
    )
    found = {}
    for days in NEW_SERIES_DAYS:
        inside = []
        for origin in origins:
            past = frame[is_new & frame["step"].between(origin - 24 * days, origin - 1)]
            actual = frame[is_new & frame["step"].between(origin, origin + 23)]["value"].to_numpy()
            forecast = forecaster.predict(past)
            inside.append(((forecast["q10"] <= actual) & (actual <= forecast["q90"])).mean())
        found[days] = sum(inside) / len(inside)
    return found


def main() -> None:
    warnings.simplefilter("ignore")  # of short histories, and values that are set aside
    for days, share in of_new_series().items():
        print(f"New series with {days} days: {share:.0%}", flush=True)
    for name in WINDOWS:
        shares = (f"{title} {share:.0%}" for title, share in over_months(name).items())
        print(f"{name}: {', '.join(shares)}", flush=True)


if __name__ == "__main__":
    main()
