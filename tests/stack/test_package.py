"""The package outside the checkout, and its model outside the package."""

import json
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest
import requests

from tests.airflow_api import answers
from tests.data import hourly
from tests.projects import BIN, NAME, free_port, wait_for
from tests.stack.processes import REPOSITORY

SMALL = {"source: demo ": "source: load.csv ", "max_steps: null": "max_steps: 8"}


def run(*command, cwd=REPOSITORY, **environment):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def environment_with(folder, *requirements):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    links = [f"--find-links={link}" for link in os.environ.get("PIP_FIND_LINKS", "").split()]
    run(
        BIN / "uv",
        "pip",
        "install",
        "-q",
        "--python",
        folder / "bin/python",
        *links,
        "-c",
        "constraints.txt",
        *requirements,
    )
    return folder / "bin"


def new_project(programs, folder):
    run(programs / "informer", "init", folder, cwd=folder.parent)
    hourly(1200).to_csv(folder / "load.csv", index=False)
    params = (folder / "params.yaml").read_text()
    for old, new in SMALL.items():
        params = params.replace(old, new, 1)
    (folder / "params.yaml").write_text(params)
    return lambda program, *arguments, **more: run(
        programs / program, *arguments, cwd=folder, PATH=f"{programs}:/usr/bin:/bin", **more
    )


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("wheel")
    run(BIN / "uv", "build", "-q", "--wheel", "-o", scratch)
    programs = environment_with(scratch / "venv", *scratch.glob("*.whl"))
    call = new_project(programs, scratch / "project")
    call("informer", "run")
    return scratch, call


def test_a_wheel_without_extras_runs_a_night_and_the_stages(from_wheel):
    scratch, call = from_wheel
    assert json.loads(call("informer", "status", "--json"))["champion"] == 1
    assert "Running stage 'evaluate'" in call("dvc", "repro")
    (packages,) = scratch.glob("venv/lib/*/site-packages")
    assert (packages / "informer/py.typed").exists()
    assert not (packages / "airflow").exists()


def test_an_install_from_git_runs_the_dags(tmp_path):
    programs = environment_with(
        tmp_path / "venv", f"informer-pipeline[airflow] @ git+{REPOSITORY.as_uri()}"
    )
    call = new_project(programs, tmp_path / "project")
    airflow = {
        "AIRFLOW_HOME": str(tmp_path / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(tmp_path / "project/dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }
    call("airflow", "db", "migrate", **airflow)
    for dag in ("retrain_demo", "forecast_demo"):
        call("airflow", "dags", "test", dag, **airflow)
    assert json.loads(call("informer", "status", "demo", "--json"))["champion"] == 1
    assert list(tmp_path.glob("project/forecasts/demo-nightly-M-24/20240930T230000/r0001.parquet"))


def test_mlflow_serves_the_champion_where_only_its_own_requirements_are_installed(from_wheel):
    scratch, _ = from_wheel
    requirements = next(scratch.glob("project/state/artifacts/**/requirements.txt"))
    programs, port = environment_with(scratch / "serving", "-r", requirements), free_port()
    store = {
        "MLFLOW_TRACKING_URI": f"sqlite:///{scratch}/project/state/mlflow.db",
        "PATH": f"{programs}:/usr/bin:/bin",
    }
    command = [
        programs / "mlflow",
        "models",
        "serve",
        "-m",
        f"models:/{NAME}@champion",
        "--env-manager=local",
        f"--port={port}",
    ]
    server = subprocess.Popen(command, cwd=scratch, env=os.environ | store, start_new_session=True)
    try:
        wait_for(lambda: server.poll() or answers(f"http://127.0.0.1:{port}/ping"), 180, 1)
        raw = pd.read_csv(scratch / "project/load.csv")

        def post(frame):
            body = {"dataframe_split": frame.to_dict("split", index=False)}
            return requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=60)

        served = pd.DataFrame(post(raw).json()["predictions"]).astype({"time": "datetime64[us]"})
        issued = pd.read_parquet(*scratch.glob("project/forecasts/*/*/r0001.parquet"))
        pd.testing.assert_frame_equal(served, issued[served.columns])
        for frame, cause in [
            (raw[:9], "more history"),
            (raw[["date", "load"]], "temp"),
            (raw.assign(load="x"), "not a number"),
        ]:
            assert (post(frame).status_code, cause in post(frame).text) == (400, True)
    finally:
        os.killpg(server.pid, signal.SIGKILL)
