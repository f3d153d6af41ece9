"""What release 0.1 stored must open in every later release. Never make these files again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from informer import Forecaster
from pipeline import commands
from tests.projects import NAME, Folder

STORED = Path(__file__).parent / "stored/0.1"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A whole project, archived as docs/operating.md says to back one up, and restored elsewhere."""
    shutil.unpack_archive(STORED / "project.tar.xz", tmp_path, filter="data")
    return Folder(tmp_path).enter(monkeypatch)


@pytest.mark.parametrize("preset", ["default", "paper", "ridge"])
def test_a_saved_model_gives_the_forecast_that_it_gave(preset, stored):
    folder = stored.root / "saved" / preset
    forecast = Forecaster.load(folder).predict(pd.read_csv(stored.root / "load.csv"))
    pd.testing.assert_frame_equal(forecast, pd.read_parquet(folder / "forecast.parquet"), rtol=1e-4)


def test_a_restored_store_keeps_its_log_snapshots_and_forecasts_and_goes_on(stored):
    assert stored.outcomes() == [("promoted", 1), ("promoted", 2)]
    assert len(stored.promotion.versions.table_of(stored.registry.version(1)).values) == 30 * 24
    before = stored.forecasts()
    assert stored.promotion.roll_back("").champion == 1
    commands.forecast(stored.job("data.as_of=2024-02-01").existing())
    commands.write_report(stored.job().existing(), None)
    assert (stored.root / "reports" / f"{NAME}.html").exists()
    assert list(stored.forecasts()) == [*before, "20240131T230000/r0002.parquet"]
    assert stored.status()["realised"]["points"] == 48
