"""Scores the night's models on held-out rows, names the challenger, and logs it with its evidence."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd

from informer.model import Model
from informer.split import Split
from informer.table import Table
from pipeline import plots, serving, snapshot
from pipeline.checks import typical_sizes
from pipeline.comparison import compare
from pipeline.fingerprint import code, fingerprint
from pipeline.gate import GateSettings
from pipeline.params import BASELINES, Params
from pipeline.project import Project
from pipeline.sources import Source
from pipeline.stages import (
    EVALUATED_RUN,
    EVALUATION,
    LOSS,
    METRICS,
    MODELS,
    RUN,
    SNAPSHOT,
    VALIDATION,
)
from pipeline.tracking import RunLog

BASELINE_MARGIN = 0.03  # different methods swap places by more than two fits of one method do
MOST_WINDOWS = 30_000  # series times origins; a wider table is scored on an even spread


def run(project: Project, params: Params) -> None:
    table = snapshot.load(SNAPSHOT)
    split = Split.by_horizon(table, params.settings.window.pred_len, gate=True)
    gated = bool((split.held_out.ends > split.held_out.starts).any())
    part = split.held_out if gated else split.validation
    models = {name: Model.load(MODELS / name) for name in ("informer", *BASELINES)}
    windows = models["informer"].windows(table, split.train.ends)
    scores = {name: model.score(windows, part, MOST_WINDOWS) for name, model in models.items()}
    # Without gate rows, the only honest scores are those from before the models saw validation rows.
    metrics = {
        name: scores[name].summary() if gated else models[name].validation for name in models
    }
    chosen = _clear_winner(models, table, params.gate) if gated else _best_on_validation(models)
    flags = scores[chosen].flags() if chosen == "informer" else []

    EVALUATION.mkdir(parents=True, exist_ok=True)
    by_lead = pd.DataFrame({name: score.by_lead("mae") for name, score in scores.items()})
    by_lead = by_lead.set_axis(pd.RangeIndex(1, len(by_lead) + 1, name="lead"))
    by_lead.to_csv(EVALUATION / "by_lead.csv")
    plots.error_by_lead(by_lead, EVALUATION / "by_lead.png")
    plots.forecast_against_actual(models[chosen], windows, part, EVALUATION / "forecast.png")
    plots.attention_map(models["informer"], windows, part, EVALUATION / "attention.png")
    plots.loss_curves(pd.read_csv(LOSS), EVALUATION / "loss.png")
    METRICS.write_text(json.dumps(metrics, indent=1))
    summary = {
        "method": chosen,
        "rows": "gate" if gated else "validation",
        "scores": metrics,
        "flags": flags,
        "notes": table.notes,
        "sizes": typical_sizes(table),
        "schema": table.schema.to_json(),
        "settings": asdict(models[chosen].settings),
    }
    (EVALUATION / "summary.json").write_text(json.dumps(summary, indent=1))

    trained = json.loads(RUN.read_text())
    log = RunLog(project, trained["run"])
    if log.is_registered():  # DVC reran this stage alone, and a version's evidence must not change
        log = log.copy()
    EVALUATED_RUN.write_text(log.id)
    log.metrics(
        metrics[chosen]
        | {f"{name}_{score}": metrics[name][score] for name in models for score in ("mae", "mse")}
    )
    log.store(EVALUATION, "evaluation")
    log.store(VALIDATION, "validation")
    source = Source.named(project, params.source)
    log.write("recipe/params.yaml", params.updated({"data.source": source.shown}).as_yaml())
    for name in ("dvc.yaml", "dvc.lock"):  # DVC has locked every stage before this one
        log.store(Path(name), "recipe")
    log.describe(
        " ".join([f"The challenger is {chosen}, scored on {summary['rows']} rows.", *flags])
    )
    log.tag("method", chosen)
    # DVC may have rerun this stage alone, under other gate settings or other code.
    log.tag("fingerprint", fingerprint(trained["name"], table, params))
    log.tag("code", code())
    log.tag(
        "model", serving.log_model(project, log, MODELS / chosen, models[chosen], trained["name"])
    )


def _best_on_validation(models: dict[str, Model]) -> str:
    return min(models, key=lambda name: models[name].validation["mae"])


def _clear_winner(models: dict[str, Model], table: Table, gate: GateSettings) -> str:
    """The Informer, unless a baseline clearly beats it."""
    chosen, gate = "informer", replace(gate, margin=max(gate.margin, BASELINE_MARGIN))
    for name in BASELINES:
        comparison = compare(models[name], models[chosen], table)
        if comparison.clear(gate) or (
            comparison.days < gate.min_days and name == _best_on_validation(models)
        ):
            chosen = name
    return chosen
