"""The fault drill: after each fault, repeating the night must end where an unbroken night ends.

Kills are real SIGKILLs, sent from inside a step. The full disk is a limit on the size of files.
"""

import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from pipeline.project import Project, create
from pipeline.promotion.decisions import Promotion
from pipeline.registry.models import Registry
from pipeline.sources import demo

BIN, NAME = Path(sys.executable).parent, "load-M-24"
SMALL = [
    "--set=model.preset=informer",
    "--set=train.max_steps=40",
    "--set=window.seq_len=96",
    "--set=gate.stale_days=0",
    "--set=gate.margin=0.5",
]
# The process kills itself as the named function is called for the first time.
KILLS = {
    "the snapshot": "pipeline.storage.workspace:Workspace.commit_snapshot",
    "validate": "pipeline.stages.validate:require_passed",
    "normalize": "informer.features.scaler:Scaler.save",
    "window": "pipeline.stages.window:choose_shape",
    "train": "informer.methods.patched.method:PatchedInformer.refit",
    "evaluate": "pipeline.registry.serving:log_model",
    "register, before the version": "pipeline.registry.models:Registry.add",
    "register, after the version": "pipeline.registry.models:Registry.point",
    "the gate": "pipeline.promotion.gate:compare",
    "promote, between deciding and moving the alias": "pipeline.registry.models:Registry.apply",
    "the forecast, before it is in place": "pipeline.storage.forecasts:ForecastStore._put_in_place",
    "the report": "pipeline.reporting.report:render",
}
KILLER = """
import os, pkgutil, signal, sys
owner, _, name = sys.argv.pop(1).replace(":", ".").rpartition(".")
setattr(pkgutil.resolve_name(owner), name, lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
from pipeline.cli import main
main()
"""


def start(
    folder: Path,
    night: str = "2024-03-12",
    kill: str | None = None,
    most_bytes: int = -1,
    **environment: str,
) -> subprocess.Popen[str]:
    program = [sys.executable, "-c", KILLER, kill] if kill else [str(BIN / "informer")]
    return subprocess.Popen(
        [*program, "run", "load.csv", f"--as-of={night}", *SMALL],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
    )


def ends(process: subprocess.Popen[str], *codes: int) -> None:
    message = process.communicate()[1]
    assert process.returncode in codes, message
    assert "Traceback" not in message, message


def state(folder: Path) -> object:
    os.chdir(folder)
    registry = Registry(Project.find(), NAME)
    promotion = Promotion(registry)
    champion = promotion.champion()
    assert champion == registry.alias("champion")
    promotion.versions.model(champion or 0)
    assert "RUNNING" not in [run.info.status for run in registry.runs.runs() + registry.log.runs()]
    assert not list(folder.glob("state/work/*/*"))
    files = sorted(path for path in folder.glob("forecasts/**/*") if path.is_file())
    # MLflow never uses a number twice, so versions are told by what they were made from.
    made_from = {version.number: version.tags["fingerprint"] for version in registry.versions()}
    forecasts = {
        path.relative_to(folder): pd.read_parquet(path).replace({"version": made_from}).to_csv()
        for path in files
    }
    log = [
        (each.outcome, each.reason, made_from[each.champion or 0]) for each in registry.decisions()
    ]
    return log, list(made_from.values()), forecasts


def kills(folder: Path) -> None:
    for step, function in KILLS.items():
        ends(start(folder, kill=function), -signal.SIGKILL)
        print(f"      killed in {step}", flush=True)


def full_disk(folder: Path) -> None:
    for most_bytes in (4_000, 200_000):  # the snapshot fails; MLflow's database fails
        ends(start(folder, most_bytes=most_bytes), 75)


def mlflow_down(folder: Path) -> None:
    """The server dies while the night is training."""
    state(folder)  # mends the copied store's paths
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    store = f"--backend-store-uri=sqlite:///{folder}/state/mlflow.db"
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = subprocess.Popen(
        [BIN / "mlflow", "server", store, f"--port={port}", "--workers=1"],
        env=os.environ | quiet,
        stderr=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        while server.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
            time.sleep(0.2)
        night = start(folder, MLFLOW_TRACKING_URI=f"http://127.0.0.1:{port}")
        while night.poll() is None and not list(folder.glob("state/checkpoints/*/*.safetensors")):
            time.sleep(0.01)
    finally:
        os.killpg(server.pid, signal.SIGKILL)
    ends(night, 75)


def corrupt_artifact(folder: Path) -> None:
    """The challenger's weights rot between being logged and being gated."""
    ends(start(folder, kill="pipeline.promotion.decisions:Promotion.verdict"), -signal.SIGKILL)
    weights = max(folder.glob("state/artifacts/**/weights.safetensors"), key=os.path.getmtime)
    weights.write_bytes(weights.read_bytes()[:-4] + b"rot!")


def half_written_source(folder: Path) -> None:
    whole = (folder / "load.csv").read_bytes()
    (folder / "load.csv").write_bytes(whole[: whole.index(b"2024-03-11 12:00") + 24])
    ends(start(folder), 2)
    (folder / "load.csv").write_bytes(whole)


def twice_at_once(folder: Path) -> None:
    for process in [start(folder), start(folder)]:
        ends(process, 0)


def two_nights_at_once(folder: Path) -> None:
    """Either may be decided first, so the end state is checked for sense and not for sameness."""
    for process in [start(folder), start(folder, "2024-03-13")]:
        ends(process, 0)
    state(folder)
    assert (
        Registry(Project.find(), NAME)
        .version(Promotion(Registry(Project.find(), NAME)).champion() or 0)
        .last_row.day
        == 12
    )
    assert [path.name for path in folder.glob("forecasts/*/*/*")] == ["r0001.parquet"] * 3


FAULTS: list[Callable[[Path], None]] = [
    kills,
    full_disk,
    mlflow_down,
    corrupt_artifact,
    half_written_source,
    twice_at_once,
]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch, "base")
        create(base)
        demo.generate()[:2000].to_csv(base / "load.csv", index=False)
        ends(start(base, "2024-03-10"), 0)

        def after(fault: Callable[[Path], None], name: str) -> object:
            folder = shutil.copytree(base, Path(scratch, name))
            fault(folder)
            ends(start(folder), 0)
            return state(folder)

        unbroken = after(lambda folder: None, "unbroken")
        for fault in FAULTS:
            assert after(fault, fault.__name__) == unbroken, fault.__name__
            print(f"ok    {fault.__name__}", flush=True)
        two_nights_at_once(shutil.copytree(base, Path(scratch, "two")))
        print("ok    two_nights_at_once")
        os.chdir("/")


if __name__ == "__main__":
    main()
