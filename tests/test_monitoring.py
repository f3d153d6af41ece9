import numpy as np
import pandas as pd
import pytest

from informer.reading import read
from informer.settings import DataSettings
from pipeline.reporting import monitoring
from pipeline.storage.attempts import Notes
from pipeline.storage.forecasts import ForecastStore
from tests.data import hourly

FRAME = hourly(1200)
TABLE = read(FRAME, DataSettings())
SPREAD = FRAME["load"].std(ddof=0)


def health(empty, origins, miss, *sets):
    """After forecasts that are too high by `miss` deviations."""
    job = empty.job("data.name=m", *sets)
    for origin in origins:
        times = pd.date_range(FRAME["date"][origin - 1], periods=25, freq="h")[1:]
        values = (
            FRAME["load"].reindex(range(origin, origin + 24)).fillna(0).to_numpy() + miss * SPREAD
        )
        frame = pd.DataFrame(
            {
                "series": "load",
                "time": times,
                "forecast": values,
                "q10": values - 0.2 * SPREAD,
                "q90": values + 1,
            }
        )
        ForecastStore(job.project, "m").issue(
            frame, FRAME["date"][origin - 1], 1, str(miss), Notes()
        )
    return monitoring.assess(job, TABLE)


def test_the_latest_revision_is_scored_against_seasonal_naive_on_the_same_points(empty):
    health(empty, [1152, 1176, 1200], 5)
    found = health(empty, [1152, 1176, 1200], 0.1)
    naive = np.abs(FRAME["load"].diff(24)[-48:]).mean() / SPREAD
    assert found.overall == pytest.approx(
        {
            "mae": 0.1,
            "bias": 0.1,
            "naive": naive,
            "ratio": 0.1 / naive,
            "coverage": 1,
            "points": 48,
        },
        rel=1e-4,
    )
    assert [
        len(rows) for rows in (found.by_origin, found.by_lead, found.by_series, found.by_version)
    ] == [2, 24, 1, 1]
    assert found.alerts == []


@pytest.mark.parametrize(
    ("origins", "miss", "sets", "alert"),
    [
        (range(1008, 1201, 24), 2, [], "times seasonal naive's"),
        ([1200], 0, ["data.as_of=2024-03-01"], "The data is stale"),
        ([1176], 0, [], "There is no forecast"),
        ([1056, 1080, 1104, 1128, 1200], 0, [], "No forecast was issued between"),
    ],
)
def test_alerts(empty, origins, miss, sets, alert):
    (raised,) = health(empty, origins, miss, *sets).alerts
    assert alert in raised


def test_one_bad_night_is_no_alert(empty):
    health(empty, range(1008, 1201, 24), 0.1)
    assert health(empty, [1176], 9).alerts == []


def test_drift_names_the_column_that_moved():
    frame = FRAME.assign(temp=FRAME["temp"] + 20 * (FRAME.index > 1000))
    first, second = monitoring.drift(read(frame, DataSettings()))
    assert (first["column"], first["shift"] > 3, abs(second["shift"]) < 0.3) == ("temp", True, True)
