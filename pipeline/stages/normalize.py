"""Keeps the scaler, and no scaled copy of the history."""

from informer.scaler import Scaler
from informer.split import Split
from pipeline import snapshot
from pipeline.params import Params
from pipeline.project import Project
from pipeline.stages import SCALER, SNAPSHOT


def run(project: Project, params: Params) -> None:
    table = snapshot.load(SNAPSHOT)
    split = Split.by_horizon(table, params.settings.window.pred_len, gate=True)
    Scaler.fit(table, split.train.ends, params.settings.data.holidays).save(SCALER)
