"""What is shown is true now: the latest attempt, and all that a forecast has left out."""

import http.server
import json
import re
import threading

import numpy as np
import pandas as pd
import pytest

from pipeline.registry.runs import RunLog
from tests.data import hourly

MARCH_2 = "2024-03-02T00:00:00Z"
in_other_units = lambda frame: frame.assign(load=frame["load"].mask(frame.index >= 1440, 1e6))


def assert_shows_failure(folder, cause):
    status = folder.status()
    (failed, *_) = [each for each in status["attempts"] if each["state"] == "failed"]
    when = f"{pd.Timestamp(failed['started']):%Y-%m-%d %H:%M:%S}"
    for text in (folder.run("status"), folder.report()):
        assert cause in text
        assert f"failed (started {when}" in text
        assert "All is well" not in text
        assert "Tonight's forecast" not in text


def test_a_failed_validation_is_shown_until_a_night_succeeds(served):
    served.export(61, in_other_units)
    served.run("run", code=2)
    for _ in range(2):
        assert_shows_failure(served, "Rule 'units'")
        assert re.findall(r">(\w+)</td><td>Rule 'units'", served.report()) == ["failed"]
        served.run("report")
    served.export(61)
    served.run("run")
    assert served.status()["alerts"] == []
    assert "All is well" in served.report()
    assert "Tonight's forecast" in served.report()


def test_a_source_that_cannot_be_read_is_shown(served):
    (served.root / "load.csv").unlink()
    served.run("run", code=2)
    assert_shows_failure(served, "load.csv was not found")
    served.run("report")
    assert_shows_failure(served, "load.csv was not found")


def test_the_dags_failures_are_shown_and_a_good_forecast_hides_none(served):
    served.set({"nightly.datasets": {"plant": {"source": "load.csv"}}})
    served.export(61, in_other_units)
    night = json.loads(served.run("step", "snapshot", "plant", MARCH_2).splitlines()[-1])["night"]
    assert "retraining has not finished" in served.run("status")
    served.run("step", "validate", "plant", MARCH_2, f"--night={night}", code=2)
    assert_shows_failure(served, "Rule 'units'")
    served.dag("forecast", "plant", MARCH_2, code=2)
    assert "The last forecast failed" in served.report()

    served.export(61)
    served.dag("forecast", "plant", MARCH_2)
    assert "The last retraining failed" in served.report()
    assert "The last forecast failed" not in served.report()


def test_a_first_night_that_fails_is_shown(quick):
    quick.export(60, lambda frame: frame.replace({frame["load"][9]: np.inf}))
    quick.run("run", code=2)
    assert_shows_failure(quick, "Rule 'finite'")


def test_a_later_forecast_leaves_a_nights_report_alone(served):
    run = RunLog(served.registry.project, served.registry.version(1).run)
    before = run.read("report.html")
    served.set({"nightly.datasets": {"plant": {"source": "load.csv"}}})
    served.export(61)
    served.dag("forecast", "plant", MARCH_2)
    assert "Data to 2024-03-01 23:00" in served.report()
    assert run.read("report.html") == before


def test_after_a_rollback_the_report_names_the_real_champion(project):
    project.run("rollback")
    assert "The champion is version 1" in project.report()
    assert "The latest forecast is by version 2" in project.report()


def test_all_that_a_forecast_left_out_is_named_also_when_it_comes_from_the_store(quick):
    def sites(days, names):
        frames = [
            hourly(24 * days, i)[["date", "load"]].assign(site=s) for i, s in enumerate(names)
        ]
        return pd.concat(frames, ignore_index=True)

    sold = [f"sold{i}" for i in range(25)]
    sites(40, ["open", "faulty", "closed", *sold]).to_csv(quick.root / "load.csv", index=False)
    quick.run("run")
    frame = sites(44, ["open", "faulty", "closed"]).query("site != 'closed' or date < '2024-02-10'")
    frame = pd.concat([frame, sites(44, ["new"])[-80:]], ignore_index=True)
    frame.loc[frame.query("site == 'faulty'").index[-1], "load"] = -999
    frame.to_csv(quick.root / "load.csv", index=False)
    shown = [quick.run("run"), quick.run("forecast"), quick.run("status"), quick.report()]
    assert len(quick.forecasts()) == 2
    for text in shown:
        for named in (
            "ended: closed",
            "source: sold0",
            "sold9",
            "load of faulty -999",
            "wider band: new",
            "Rule 'range'",
        ):
            assert named in text
    assert set(quick.latest()["series"]) == {"open", "faulty", "new"}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("data.bounds={lod: [0, null]}", "Did you mean 'load'"),
        ("data.holidays=Atlantis", "Atlantis"),
        ("window.seq_len=5000", "training rows"),
        ("candidates.wide={window.pred_len: 3}", "candidates.wide must map"),
        ("candidates.long={window.seq_len: 5000}", "training rows"),
        ("model.n_heads=3", "n_heads"),
        ("train.device=cuda:7", "CUDA"),
        ("data.future_columns=temp", "known-future inputs temp are missing"),
    ],
)
def test_validate_refuses_what_a_night_would(empty, setting, message):
    assert message in empty.run("validate", "--set", setting, code=2)


def test_validate_holds_a_source_to_its_champion(served):
    served.export(61, lambda frame: frame.drop(columns="temp"))
    assert "missing 'temp'" in served.run("validate", code=2)
    assert served.status()["alerts"] == []


@pytest.mark.parametrize(
    ("status", "code", "cause"), [(403, 2, "MLflow refused"), (503, 75, "MLflow failed")]
)
def test_a_failure_of_mlflow_itself_is_shown(served, monkeypatch, status, code, cause):
    class Refusal(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

        do_POST = do_GET

    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), Refusal) as server,
        monkeypatch.context() as outage,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        outage.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.server_port}")
        outage.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        assert cause in served.run("run", code=code)
        server.shutdown()
    assert_shows_failure(served, cause)
