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

LOSSES = ("train_loss", "validation_loss")


def run(project: Project, params: Params) -> None:
    table, source = snapshot.load(SNAPSHOT), Source.named(project, params.source)
    split = Split.by_horizon(table, params.settings.window.pred_len, gate=True)
    scaler, plans = Scaler.load(SCALER), json.loads(WINDOWS.read_text())
    name = params.name or model_name(source.dataset, table.schema, params.settings)
    key = fingerprint(name, table, params)
    checkpoints = project.state / "checkpoints" / key
    about = f"A run for each night of {name}, with its candidates and baselines nested under it."
    experiment = Experiment(project, name, about)

    def fit(candidate: str, settings: Settings, log: RunLog) -> Model:
        lengths = {length: plans[candidate][length] for length in ("seq_len", "label_len")}
        settings = replace(settings, window=replace(settings.window, **lengths))
        log.params(_flat(settings))
        if os.environ.get("INFORMER_GPU_WORKER") and settings.train.device == "auto":
            settings = replace(settings, train=replace(settings.train, device="cuda"))
        session = Session(
            f"Training {candidate}",
            checkpoint=checkpoints / f"{candidate}.safetensors",
            log=lambda step, losses: log.metrics(losses, step),
        )
        model = Model.fit(settings, table, split, session, scaler)
        log.tag("device", str(model.intervals.width.device))
        log.metrics({f"validation_{score}": model.validation[score] for score in ("mae", "mse")})
        return model

    tags = {
        "model_name": name,
        "last_row": table.last_row.isoformat(),
        "seen_until": table.times[split.validation.ends - 1].max().isoformat(),
    }
    title, models, logs = f"night to {table.schema.clock.show(table.last_time)}", {}, {}
    with experiment.running(title, key, tags) as night:
        night.dataset(source.dataset, snapshot.digest(table), source.shown)
        for candidate, settings in params.candidates().items():
            with experiment.running(candidate, key, {PARENT: night.id}) as logs[candidate]:
                models[candidate] = fit(candidate, settings, logs[candidate])
        best = min(
            (n for n in models if n not in BASELINES), key=lambda n: models[n].validation["mae"]
        )
        night.params(
            _flat(models[best].settings) | {"data.source": source.shown, "candidate": best}
        )
        # From MLflow, which also has the rounds before an interruption.
        losses = pd.DataFrame({loss: logs[best].history(loss) for loss in LOSSES}).sort_index()
        for step, values in losses.to_dict("index").items():
            night.metrics(values, step)  # type: ignore[arg-type]

    for folder, candidate in {"informer": best, **{name: name for name in BASELINES}}.items():
        models[candidate].save(MODELS / folder)
    losses.to_csv(LOSS, index_label="step")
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
