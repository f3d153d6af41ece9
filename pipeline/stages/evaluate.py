"""Scores the night's models on held-out rows, names the challenger, and logs it with its evidence."""

import json
import logging
from pathlib import Path

import pandas as pd

from informer import model as models
from informer.data import Table
from pipeline.params import Params
from pipeline.project import Project
from pipeline.promotion.contest import Contest
from pipeline.provenance.fingerprint import code, fingerprint
from pipeline.quality.rules import typical_sizes
from pipeline.registry import serving
from pipeline.registry.runs import RunLog
from pipeline.reporting import plots
from pipeline.sources.source import public_params
from pipeline.storage import layout, snapshots
from pipeline.storage.layout import EVALUATION

logger = logging.getLogger(__name__)


def run(project: Project, params: Params) -> None:
    table, trained = snapshots.load(layout.SNAPSHOT), json.loads(layout.RUN.read_text())
    entrants = [models.load(layout.model_folder(method)) for method in trained["methods"]]
    contest = Contest.hold(entrants, table, params.gate)
    EVALUATION.mkdir(parents=True, exist_ok=True)
    _write_scores(contest, table)
    _draw_plots(contest)

    log = RunLog(project, trained["run"])
    if log.is_registered():  # DVC reran this stage alone, and a version's evidence must not change
        log = log.copy()
    layout.EVALUATED_RUN.write_text(log.id)
    _log_evidence(log, contest)
    _log_recipe(log, project, params)
    # DVC may have rerun this stage alone, under other gate settings or other code.
    log.tag("fingerprint", fingerprint(trained["name"], table, params))
    log.tag("code", code(params))
    folder = layout.model_folder(contest.winner.name)
    log.tag("model", serving.log_model(project, log, folder, contest.winner, trained["name"]))


def _write_scores(contest: Contest, table: Table) -> None:
    summary = {
        "method": contest.winner.name,
        "rows": contest.rows,
        "scores": contest.scores,
        "flags": contest.flags,
        "notes": table.notes,
        "sizes": typical_sizes(table),
        "schema": table.schema.to_json(),
        "settings": contest.winner.settings.to_groups(),
    }
    (EVALUATION / "summary.json").write_text(json.dumps(summary, indent=1))
    layout.METRICS.write_text(json.dumps(contest.scores, indent=1))
    by_lead = contest.mae_by_lead
    by_lead.assign(challenger=by_lead[contest.winner.name]).to_csv(EVALUATION / "by_lead.csv")


def _draw_plots(contest: Contest) -> None:
    candidate, winner = contest.candidate, contest.winner
    plots.error_by_lead(contest.mae_by_lead, EVALUATION / "by_lead.png")
    plots.forecast_against_actual(
        contest.forecasts[winner.name], winner.shape, EVALUATION / "forecast.png"
    )
    forecasts = contest.forecasts[candidate.name]
    attention = candidate.method.attention(forecasts.panel, forecasts.origins[-1:])
    plots.attention_map(attention, EVALUATION / "attention.png")
    plots.loss_curves(pd.read_csv(layout.LOSS), EVALUATION / "loss.png")


def _log_evidence(log: RunLog, contest: Contest) -> None:
    winner = contest.winner.name
    of_each = {
        f"{method}_{name}": scores[name]
        for method, scores in contest.scores.items()
        for name in ("mae", "mse")
    }
    log.metrics(contest.scores[winner] | of_each)
    log.store(EVALUATION, "evaluation")
    log.store(layout.VALIDATION, "validation")
    headline = f"The challenger is {winner}, scored on {contest.rows} rows."
    log.describe(" ".join([headline, *contest.flags]))
    log.tag("method", winner)


def _log_recipe(log: RunLog, project: Project, params: Params) -> None:
    """With the snapshot, enough to rebuild the model."""
    log.write("recipe/params.yaml", public_params(project, params).as_yaml())
    for name in ("dvc.yaml", "dvc.lock"):  # DVC has locked every stage before this one
        log.store(Path(name), "recipe")
