"""The ensemble, and the members that are new to it."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import mlflow
import numpy as np
import pandas as pd
import pytest
import torch
from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model
from hypothesis import given
from hypothesis import strategies as st
from mlflow.exceptions import MlflowException

from informer import Forecast, Forecaster, InformerError
from informer.methods.naive import SeasonalNaive
from informer.methods.pretrained import kept
from informer.methods.pretrained.weights import locate
from informer.methods.quantiles import interpolate
from tests.data import TINY, hourly, noiseless
from tests.test_methods import EXAMPLE, SERVE


class Counted(SeasonalNaive):
    origins = []

    def predict(self, panel, origins, levels):
        if len(origins) > 1:  # and not the check that it reads no later row
            self.origins.extend(origins)
        return super().predict(panel, origins, levels)


class GoodAtLoad(SeasonalNaive):
    wrong = 1

    def predict(self, panel, origins, levels):
        point = super().predict(panel, origins, levels).point
        point[:, self.wrong] += panel.moments(origins)[1][:, self.wrong]
        return Forecast(point)


class GoodAtTemp(GoodAtLoad):
    wrong = 0


def test_a_member_without_weight_is_not_kept_and_nothing_is_forecast_twice(tmp_path):
    members = ["ridge", Counted, "last_value"]
    forecaster = Forecaster(members=members).fit(hourly(2000))
    assert len(Counted.origins) == len(set(Counted.origins)) > 300
    metrics = forecaster.model.method.metrics
    assert metrics["weight_ridge"] > 0.6 > metrics["weight_last_value"] == 0
    assert metrics["validation_pinball_ridge"] < metrics["validation_pinball_last_value"]
    forecaster.save(tmp_path)
    assert "last_value" not in json.loads((tmp_path / "members.json").read_text())["names"]
    assert not (tmp_path / "last_value").exists()


def test_weights_go_by_series_and_are_nearer_to_equal_where_evidence_is_thin():
    thin, ample = (
        Forecaster(members=[GoodAtLoad, GoodAtTemp]).fit(hourly(rows)).model.method.weights
        for rows in (300, 4000)
    )
    np.testing.assert_allclose(ample.sum(0), 1)
    assert ample[0, 0].min() > 0.6 > 0.4 > ample[0, 1].max()
    assert (ample[0, 0] - ample[0, 1]).min() > 3 * (thin[0, 0] - thin[0, 1]).max() > 0


def test_members_take_their_own_settings_and_mistakes_are_named():
    members = Forecaster(**TINY).fit(hourly(300)).model.method.members
    assert members[0].method.settings.d_model == TINY["d_model"]
    for settings, message in [
        ({"members": ["best"]}, "an ensemble itself"),
        ({"members": ["tree"]}, "Did you mean 'trees'"),
        ({"members": []}, "model.members"),
        ({"n_leaves": 1}, "model.n_leaves must be at least 2"),
    ]:
        with pytest.raises(InformerError, match=message):
            Forecaster(**settings)


def test_trees_learn_a_bent_response_to_an_input():
    frame = hourly(3000).assign(wind=np.random.default_rng(0).uniform(-1, 1, 3000))
    frame["load"] += 600 * frame["wind"].abs()
    errors = {}
    for preset in ("trees", "informer"):
        small = TINY | {"n_trees": 100, "preset": preset, "paths": "linear"}
        result = Forecaster(**small, target="load", future_columns="wind").backtest(frame)
        errors[preset] = (result["forecast"] - result["actual"]).abs().mean()
    assert errors["trees"] < errors["informer"] / 2


@pytest.mark.parametrize("preset", ["informer", "trees"])
def test_a_new_series_is_forecast_by_its_static_attributes(preset):
    days = pd.date_range("2023-01-01", periods=304)

    def shop(number):
        """Only its kind says what an offer does, since the look-back holds none."""
        random = np.random.default_rng(number)
        offer = np.r_[random.random(280) < 0.15, np.zeros(20), 1, 0, 0, 1]
        sales = 100 + (40, 10)[number % 2] * offer + random.normal(0, 2, len(days))
        sales[300:] = np.nan
        columns = {"id": f"shop {number}", "kind": "ab"[number % 2], "offer": offer, "y": sales}
        return pd.DataFrame({"date": days, **columns})

    small = TINY | {"max_steps": 150, "d_model": 16, "n_trees": 150, "n_samples": 20_000}
    model = Forecaster(**small, preset=preset, pred_len=4, seq_len=14, future_columns="offer")
    model.fit(pd.concat(map(shop, range(20))))
    forecast = model.predict(pd.concat(map(shop, (20, 21))))
    much, little = forecast.groupby("series")["forecast"].first()
    assert much - 100 > 1.5 * (little - 100) > 4


@pytest.mark.parametrize("preset", ["classical", "last_value"])
def test_a_series_that_wakes_in_the_validation_rows_gets_no_wild_band(preset):
    counts = np.random.default_rng(0).poisson(1, (39, 20))
    counts[:33, 0] = 0
    frame = pd.DataFrame(counts, pd.date_range("2020-01-01", periods=39, freq="MS"))
    assert Forecaster(preset=preset, pred_len=6).fit(frame).predict(frame)["q90"].max() < 12


def test_the_empirical_member_joins_for_intermittent_data_alone():
    counts = np.random.default_rng(0).poisson(0.5, (39, 20))
    frame = pd.DataFrame(counts, pd.date_range("2020-01-01", periods=39, freq="MS"))
    rare, steady = (Forecaster(**TINY, pred_len=12).fit(each) for each in (frame, frame + 1))
    assert rare.model.method.metrics["weight_empirical"] > 0.1
    assert "weight_empirical" not in steady.model.method.metrics


def test_the_classical_method_follows_a_trend_and_a_growing_season():
    months = np.arange(108)
    sales = (100 + months) * (1 + 0.3 * np.sin(2 * np.pi * months / 12))
    frame = pd.DataFrame({"sales": sales}, pd.date_range("2010-01-01", periods=108, freq="MS"))
    forecast = Forecaster(preset="classical", pred_len=12).fit(frame[:96]).predict(frame[:96])
    np.testing.assert_allclose(forecast["forecast"], sales[96:], rtol=0.05)


@given(st.lists(st.floats(-9, 9), min_size=3, max_size=3), st.lists(st.floats(0.001, 0.999)))
def test_interpolated_quantiles_keep_their_knots_and_never_cross(values, levels):
    knots = [0.1, 0.5, 0.9]
    np.testing.assert_allclose(
        interpolate(np.array(values), knots, knots), sorted(values), atol=1e-9
    )
    assert (np.diff(interpolate(np.array(values), knots, sorted(levels))) > -1e-9).all()


@pytest.fixture
def tiny_chronos(tmp_path):
    torch.manual_seed(0)
    chronos = {
        "context_length": 256,
        "input_patch_size": 16,
        "input_patch_stride": 16,
        "output_patch_size": 16,
        "max_output_patches": 4,
        "use_reg_token": True,
        "quantiles": [level / 10 for level in range(1, 10)],
    }
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = Chronos2CoreConfig(**sizes, chronos_config=chronos)
    Chronos2Model(config).save_pretrained(tmp_path / "chronos")
    return tmp_path / "chronos"


def test_pretrained_weights_are_pinned_and_not_stored_with_a_model(tiny_chronos, tmp_path):
    frame, saved = hourly(500), tmp_path / "saved"
    settings = {"weights": str(tiny_chronos), "context": 256, "future_columns": "temp"}
    model = Forecaster(preset="pretrained", **settings).fit(frame[:400])
    forecast = model.predict(frame[:400], frame[400:])
    assert not forecast.equals(model.predict(frame[:400], frame[400:].assign(temp=9.0)))
    model.save(saved)
    assert not list(saved.rglob("model.safetensors"))
    pd.testing.assert_frame_equal(
        Forecaster.load(saved).predict(frame[:400], frame[400:]), forecast
    )

    locate.cache_clear()  # as in a new process
    with (tiny_chronos / "config.json").open("a") as config:
        config.write(" ")
    with pytest.raises(InformerError, match="not those that this model was fitted with"):
        Forecaster.load(saved).predict(frame[:424], frame[424:])


def test_best_weighs_the_pretrained_model_and_fails_without_it(tiny_chronos):
    best = Forecaster(**TINY, preset="best", weights=str(tiny_chronos), context=256)
    assert best.fit(hourly(600)).model.method.metrics["weight_pretrained"] < 0.1  # it is random
    shutil.rmtree(tiny_chronos)
    locate.cache_clear()
    with pytest.raises(InformerError, match=r"could not be had.*model\.weights"):
        best.fit(hourly(600))


def test_a_later_night_does_not_repeat_the_pretrained_models_forecasts(empty, tiny_chronos):
    empty.set({"model.preset": "best", "model.members": ["last_value", "pretrained"]})
    empty.set({"model.weights": str(tiny_chronos), "model.context": 256})
    made = []
    for days in (150, 151):
        hourly(151 * 24)[: days * 24].to_csv(empty.root / "load.csv", index=False)
        empty.run("run")
        with closing(sqlite3.connect(empty.root / "state/cache/pretrained.db")) as database:
            made += database.execute("SELECT COUNT(*) FROM forecasts").fetchone()
    assert 0 < made[1] - made[0] < made[0] / 8


def test_kept_forecasts_are_bounded_and_those_in_use_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("INFORMER_CACHE", str(tmp_path))
    monkeypatch.setattr(kept, "MOST_BYTES", 80)
    made = []
    for key in b"abacab":
        kept.kept_or_made([bytes([key])], lambda _, key=key: made.append(key) or [np.zeros(10)])
    assert bytes(made) == b"abcb"
    (tmp_path / "pretrained.db").write_text("damaged " * 100)
    with pytest.raises(InformerError, match="delete it"):
        kept.kept_or_made([b"a"], list)


def test_the_real_pretrained_model_forecasts_where_it_has_been_downloaded():
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(
        cached := try_to_load_from_cache("amazon/chronos-2", "model.safetensors"), str
    ):
        pytest.skip("needs amazon/chronos-2 in the hub's cache")
    revision = cached.split("/")[-2]
    frame = hourly(300)[["date", "load"]]
    model = Forecaster(preset="pretrained", revision=revision, context=128).fit(frame)
    assert np.abs(model.predict(frame)["forecast"] - noiseless(300, 24)).mean() < 45
    assert model.model.method.revision == revision


def test_a_night_of_the_default_logs_serves_and_reproduces_its_members(empty):
    (empty.root / "lagged.py").write_text(EXAMPLE)
    members = ["informer", "trees", "lagged:Lagged"]
    frame = hourly(2424)
    frame.loc[2400:, "load"] = np.nan
    frame.to_csv(empty.root / "load.csv", index=False)
    empty.set({"model.preset": None, "model.members": members, "model.n_samples": 6000})
    empty.set({"data.future_columns": "temp", "data.bounds": {"*": [0, None]}, "gate.margin": 0.5})
    empty.set({"data.holidays": {"load": ["DE", "2024-02-12"]}})
    empty.run("validate")
    assert "CUDA" in empty.run("validate", "--set", "train.device=cuda:7", code=2)
    empty.run("run")
    (version,) = empty.registry.client.search_model_versions()
    assert version.tags["method"] == "default"
    metrics = empty.registry.client.get_run(version.run_id).data.metrics
    assert sum(metrics[f"weight_{name}"] for name in members) == pytest.approx(1)
    assert all(metrics[f"validation_pinball_{name}"] > 0 for name in members)
    (requirements,) = empty.root.glob("state/artifacts/**/requirements.txt")
    assert "lightgbm==" in requirements.read_text()

    (empty.root / "lagged.py").unlink()
    subprocess.run([sys.executable, "-c", SERVE], check=True, capture_output=True)
    served = pd.read_parquet(empty.root / "served")
    (issued,) = empty.forecasts().values()
    pd.testing.assert_frame_equal(served, issued[served.columns])
    assert "bit for bit" in empty.run("reproduce", "--version", 1)


def test_the_served_model_refuses_other_units_unless_it_is_told_that_they_are_real(quick):
    frame = hourly(1224)
    frame.loc[1200:, "load"] = np.nan
    frame.to_csv(quick.root / "load.csv", index=False)
    quick.run("run", "--set", "data.future_columns=temp")
    (version,) = quick.registry.client.search_model_versions()
    model = mlflow.pyfunc.load_model(f"models:/{version.name}@champion")
    frame.loc[1200:, "temp"] += 273.15
    with pytest.raises(MlflowException, match="temp"):
        model.predict(frame)
    assert len(model.predict(frame, params={"check_inputs": False})) == 24
