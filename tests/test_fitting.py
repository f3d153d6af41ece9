"""What a fit may and may not learn from, and how its scores are counted."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from informer.data import Part, Split
from informer.evaluation import diagnose
from informer.features import Panel, Scaler, Shape
from informer.features.panel import longest_gap
from informer.methods import parse_keywords
from informer.model import Model
from informer.progress import Tracker
from informer.reading import read
from informer.settings import DataSettings
from tests.data import TINY, hourly


def table_of(frame):
    return read(frame, DataSettings())


def fit(table, tracker=None, **settings):
    split = Split.by_horizon(table, 24, gate=True)
    return Model.fit(
        parse_keywords(TINY | {"preset": "informer"} | settings), table, split, tracker=tracker
    )


def same(first, second):
    first, second = first.state_dict(), second.state_dict()
    return all(torch.equal(first[key], second[key]) for key in first)


def scrambled(table, start):
    values = table.values.copy()
    values[start:] = np.random.default_rng(0).normal(5000, 900, values[start:].shape)
    return replace(table, values=values)


@pytest.mark.parametrize("preset", ["informer", "paper", "ridge"])
def test_gate_rows_reach_no_weight_and_validation_rows_no_scaler(preset):
    table = table_of(hourly(1200))
    split = Split.by_horizon(table, 24, gate=True)
    model = fit(table, preset=preset)
    other_gate = fit(scrambled(table, split.held_out.starts[0]), preset=preset)
    other_validation = fit(scrambled(table, split.validation.starts[0]), preset=preset)
    assert same(model.method, other_gate.method)
    np.testing.assert_equal(vars(model.calibration), vars(other_gate.calibration))
    assert not same(model.method, other_validation.method)
    for name in ("mean", "std", "reach", "shapes"):
        assert np.array_equal(getattr(model.scaler, name), getattr(other_validation.scaler, name))


@pytest.mark.parametrize("settings", [{"paths": "network"}, {"preset": "paper"}, {}], ids=str)
def test_a_forecast_reads_nothing_from_its_origin_on(settings):
    frame = hourly(800)
    frame.loc[695:703, "load"] = np.nan  # a gap that the origin cuts through
    table = table_of(frame)
    model, origin = fit(table, **settings), np.array([700])
    plain, changed = (
        next(model.backtest(model.panel(each, each.ends), origin, [0.1]))
        for each in (table, scrambled(table, 700))
    )
    assert np.array_equal(plain.point, changed.point)
    assert np.array_equal(plain.quantiles, changed.quantiles)


@pytest.mark.parametrize("settings", [{"paths": "network"}, {"preset": "paper"}], ids=str)
def test_a_forecast_is_the_same_at_any_batch_size(settings):
    table = table_of(hourly(800))
    model = fit(table, **settings)
    panel, origins = model.panel(table, table.ends), np.arange(700, 730)
    scaled = lambda origins: next(model.backtest(panel, origins)).standardised().forecast
    apart = np.concatenate([scaled(origin) for origin in origins[:, None]])
    np.testing.assert_allclose(apart, scaled(origins), atol=1e-3, rtol=0)


def test_hourly_data_and_a_day_ahead_validate_on_28_days_and_gate_on_14():
    split = Split.by_horizon(table_of(hourly(9000)), 24, gate=True)
    assert [int(part.ends[0] - part.starts[0]) for part in (split.validation, split.held_out)] == [
        672,
        336,
    ]


@given(
    st.lists(st.tuples(st.integers(1, 150), st.integers(1, 12)), max_size=4),
    st.integers(2, 40),
    st.integers(1, 8),
)
def test_training_windows_stay_in_one_series_and_off_long_gaps(gaps, seq_len, pred_len):
    frame = pd.concat([hourly(170).assign(id=name) for name in "ab"], ignore_index=True)[
        ["id", "date", "load"]
    ]
    for start, length in gaps:
        frame.loc[start : start + length - 1, "load"] = np.nan
    table = table_of(frame)
    panel = Panel.of(table, Scaler.fit(table, table.ends, None))
    shape = Shape(seq_len, 0, pred_len, 24, 1, 1, 0, table.schema.clock)
    usable = panel.trainable(Part(table.starts[:-1], table.ends), shape)[0]
    blank = "".join("x" if np.isnan(value) else "." for value in frame["load"])
    assert usable.tolist() == [
        seq_len <= origin % 170 <= 170 - pred_len
        and "x" * (longest_gap(seq_len) + 1) not in blank[origin - seq_len : origin]
        and "." in blank[origin : origin + pred_len]
        for origin in range(340)
    ]


@pytest.mark.parametrize(
    ("preset", "flags"),
    [("last_value", ["flat", "copy"]), ("seasonal_naive", ["copy"]), ("informer", [])],
)
def test_flat_forecasts_and_delayed_copies_are_flagged(preset, flags):
    table = table_of(hourly())
    model = fit(table, preset=preset)
    held_out = Split.by_horizon(table, 24, gate=True).held_out
    found = diagnose(model.backtest_sample(model.panel(table, table.ends), held_out), model.shape)
    assert [word for word in ("flat", "copy") if word in " ".join(found)] == flags


def test_training_stops_early_when_validation_stops_improving():
    steps = []
    tracker = Tracker(log=lambda step, losses: steps.append(step))
    fit(table_of(hourly()), tracker, paths="network", learning_rate=0, patience=2)
    assert steps == [2, 4, 6]


@pytest.mark.parametrize(
    "settings",
    [{"paths": "network"}, {"preset": "paper", "max_steps": 100, "seq_len": 24}],
    ids=str,
)
def test_interrupted_training_resumes_to_the_same_weights(settings, tmp_path):
    table, checkpoint, seen = table_of(hourly(600)), tmp_path / "checkpoint", []

    def interrupt(step, losses):
        if len(seen) == 2:
            raise KeyboardInterrupt
        seen.append(step)

    with pytest.raises(KeyboardInterrupt):
        fit(table, Tracker(checkpoint=checkpoint, log=interrupt), **settings)
    resumed = fit(
        table, Tracker(checkpoint=checkpoint, log=lambda step, _: seen.append(step)), **settings
    )
    assert seen == sorted(set(seen))
    assert same(resumed.method, fit(table, **settings).method)


def test_two_processes_under_torchrun_match_one(tmp_path):
    script = tmp_path / "fit.py"
    script.write_text(
        "import os, sys\nfrom informer import Forecaster\nfrom tests.data import TINY, hourly\n"
        "model = Forecaster(**TINY, preset='paper', attn='full', dropout=0, distil=False, "
        "precision='float32', learning_rate=0.01)\n"
        "forecast = model.fit(hourly(400)).predict(hourly(400))\n"
        "forecast.to_parquet(sys.argv[1] + os.environ.get('RANK', ''))\n"
    )
    from tests.projects import free_port

    torchrun = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    environment = os.environ | {
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "GLOO_SOCKET_IFNAME": "lo",
    }
    for launcher in ([], torchrun):
        subprocess.run(
            [sys.executable, *launcher, script, tmp_path / "out"], env=environment, check=True
        )
    alone, first, second = (pd.read_parquet(tmp_path / f"out{rank}") for rank in ("", 0, 1))
    assert first.equals(second)
    deviations = first["series"].map(hourly(400)[["load", "temp"]].std())
    assert ((first["forecast"] - alone["forecast"]).abs() / deviations).max() < 0.01


def test_a_wide_table_worked_on_in_blocks_gives_the_same_windows(monkeypatch):
    frame = hourly().assign(spiky=lambda frame: frame["load"].mask(frame.index == 500, 1e6))
    frame.loc[100:110, "temp"] = None
    table, views = table_of(frame), []
    for cells in (1 << 21, 2000):
        monkeypatch.setattr("informer.data.table.BLOCK_CELLS", cells)
        views.append(Panel.of(table, Scaler.fit(table, table.ends, None)))
    for name in ("values", "observed", "seasonal", "anomaly"):
        torch.testing.assert_close(*(getattr(view, name) for view in views))


def test_a_very_wide_table_takes_its_factors_from_a_spread_of_columns(monkeypatch):
    monkeypatch.setattr("informer.methods.patched.others.MOST_CHANNELS", 30)
    frame = pd.concat([hourly(seed=i).set_index("date").add_suffix(i) for i in range(25)], axis=1)
    factors = fit(table_of(frame), paths="linear").method.linear.others.factors
    assert factors.any(0).sum() == 30
    torch.testing.assert_close(factors @ factors.T, torch.eye(24), atol=1e-4, rtol=0)
