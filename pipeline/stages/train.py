"""Fits every candidate and baseline, each in an MLflow run under the night's own."""

import json
import os
import shutil
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from informer.method import Session
from informer.model import Model
from informer.scaler import Scaler
from informer.settings import Settings
from informer.split import Split
from pipeline import snapshot
from pipeline.fingerprint import fingerprint
from pipeline.naming import model_name
from pipeline.params import BASELINES, Params
from pipeline.project import Project
from pipeline.sources import Source
from pipeline.stages import LOSS, MODELS, RUN, SCALER, SNAPSHOT, WINDOWS
from pipeline.tracking import PARENT, Experiment, RunLog


def run(project: Project, params: Params) -> None:
    table, source = snapshot.load(SNAPSHOT), Source.named(project, params.source)
    split = Split.by_horizon(table, params.settings.window.pred_len, gate=True)
    scaler, plans = Scaler.load(SCALER), json.loads(WINDOWS.read_text())
    name = params.name or model_name(source.dataset, table.schema, params.settings)
    key, last_row = fingerprint(name, table, params), table.schema.clock.show(table.last_time)
    checkpoints = project.state / "checkpoints" / key
    experiment = Experiment(
        project,
        name,
        f"A run for each night of {name}, with its candidates and baselines nested under it.",
    )
    models: dict[str, Model] = {}
    curves: list[dict[str, Any]] = []

    def fit(candidate: str, settings: Settings, log: RunLog) -> Model:
        def record(step: int, losses: dict[str, float]) -> None:
            log.metrics(losses, step)
            curves.append({"candidate": candidate, "step": step, **losses})

        lengths = {length: plans[candidate][length] for length in ("seq_len", "label_len")}
        settings = replace(settings, window=replace(settings.window, **lengths))
        log.params(_flat(settings))
        if os.environ.get("INFORMER_GPU_WORKER") and settings.train.device == "auto":
            settings = replace(settings, train=replace(settings.train, device="cuda"))
        checkpoint = checkpoints / f"{candidate}.safetensors"
        session = Session(f"Training {candidate}", checkpoint=checkpoint, log=record)
        model = Model.fit(settings, table, split, session, scaler)
        log.tag("device", str(model.intervals.width.device))
        log.metrics({f"validation_{score}": model.validation[score] for score in ("mae", "mse")})
        return model

    seen_until = table.times[split.validation.ends - 1].max()
    tags = {
        "fingerprint": key,
        "model_name": name,
        "last_row": table.last_row.isoformat(),
        "seen_until": seen_until.isoformat(),
    }
    with experiment.running(f"night to {last_row}", tags) as night:
        night.dataset(source.dataset, snapshot.digest(table), source.shown)
        for candidate, settings in params.candidates().items():
            nested = {"fingerprint": key, PARENT: night.id}
            with experiment.running(candidate, nested) as log:
                models[candidate] = fit(candidate, settings, log)
        best = min(
            (n for n in models if n not in BASELINES), key=lambda n: models[n].validation["mae"]
        )
        night.params(
            _flat(models[best].settings) | {"data.source": source.shown, "candidate": best}
        )
        losses = pd.DataFrame(
            curves, columns=["candidate", "step", "train_loss", "validation_loss"]
        )
        losses = losses[losses.pop("candidate") == best].set_index("step")
        for step, values in losses.to_dict("index").items():
            night.metrics(values, step)  # type: ignore[arg-type]

    for folder, candidate in {"informer": best, **{name: name for name in BASELINES}}.items():
        models[candidate].save(MODELS / folder)
    losses.to_csv(LOSS)
    RUN.write_text(json.dumps({"name": name, "run": night.id}))
    shutil.rmtree(checkpoints, ignore_errors=True)


def _flat(settings: Settings) -> dict[str, Any]:
    groups = asdict(settings).items()
    return {
        f"{group}.{key}": value
        for group, keys in groups
        for key, value in keys.items()
        if value not in (None, (), {})
    }
