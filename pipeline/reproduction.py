"""Rebuilds a version from the store, in an empty folder with an empty cache, and compares."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from informer.errors import InformerError
from informer.model import Model
from informer.split import Split
from informer.table import Table
from informer.windows import spread
from pipeline.checks import Expected
from pipeline.fingerprint import code
from pipeline.promotion import Promotion
from pipeline.registry import Registry
from pipeline.stages import MODELS
from pipeline.stages import snapshot as snapshot_stage
from pipeline.workspace import Workspace

TOLERANCE = 0.05  # mean difference between the two forecasts, in deviations of the data


def reproduce(registry: Registry, number: int) -> str:
    version, promotion = registry.version(number), Promotion(registry)
    stored = promotion.versions.model(number)
    with tempfile.TemporaryDirectory() as folder:
        # Its runs go to a registry that is thrown away, and changes accepted then still are.
        workspace = Workspace(registry.project.apart(Path(folder, "state")), Path(folder, "work"))
        table = promotion.versions.table_of(version, workspace.folder)
        snapshot_stage.write(workspace.folder, table, Expected({}, promotion.expected().accepted))
        workspace.run(workspace.stages()[:-1])
        rebuilt = Model.load(workspace.folder / MODELS / version.tags["method"])

    name = f"{registry.name} version {number}"
    old, new = stored.method.state_dict(), rebuilt.method.state_dict()
    if (
        old.keys() == new.keys()
        and all(torch.equal(old[key], new[key]) for key in old)
        and np.array_equal(stored.scaler.mean, rebuilt.scaler.mean)
    ):
        return f"{name} is reproduced bit for bit."
    difference = float((_forecasts(stored, table) - _forecasts(rebuilt, table)).abs().mean())
    cause = (
        "another processor, thread count or GPU"
        if version.tags["code"] == code()
        else "a change of code since then"
    )
    found = (
        f"forecasts differ by {difference:.2g} deviations on average (tolerance {TOLERANCE}), as "
        f"follows from {cause}"
    )
    if not difference <= TOLERANCE:
        raise InformerError(
            f"{name} is not reproduced: {found}; rebuild it where, and with the release with "
            "which, it was trained."
        )
    return f"{name} is reproduced within tolerance: {found}."


def _forecasts(model: Model, table: Table) -> torch.Tensor:
    split = Split.by_horizon(table, model.shape.pred_len, gate=True)
    windows = model.windows(table, split.train.ends)
    origins = spread(
        windows.origins(split.validation, model.shape.seq_len, model.shape.pred_len), 32
    )
    return torch.cat([result.forecast for result in model.forecasts(windows, origins, [])])
