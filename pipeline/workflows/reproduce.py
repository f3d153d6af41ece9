"""Rebuilds a version from the store, in an empty folder with an empty cache, and compares."""

import tempfile
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from informer import model as models
from informer.data import Split, Table, Values
from informer.errors import InformerError
from informer.methods import imported_from
from informer.model import Model
from pipeline.params import Params
from pipeline.promotion.decisions import Promotion
from pipeline.provenance.fingerprint import code
from pipeline.quality.rules import Expected
from pipeline.registry.models import Registry
from pipeline.registry.serving import user_code_of
from pipeline.stages import run_stage
from pipeline.stages import snapshot as snapshot_stage
from pipeline.storage.layout import PARAMS, model_folder
from pipeline.storage.workspace import Workspace

TOLERANCE = 0.05  # mean difference between the two forecasts, in deviations of the data


def reproduce(registry: Registry, number: int) -> str:
    version, promotion = registry.version(number), Promotion(registry)
    stored = promotion.versions.model(number)
    user_code = user_code_of(registry.project, registry.uri(number))
    with (
        tempfile.TemporaryDirectory() as folder,
        imported_from(user_code) if user_code else nullcontext(),
    ):
        # Its runs go to a registry that is thrown away, and changes accepted then still are.
        workspace = Workspace(registry.project.apart(Path(folder, "state")), Path(folder, "work"))
        table = promotion.versions.table_of(version, workspace.folder)
        params = _as_trained(Params.load(workspace.folder / PARAMS), stored)
        (workspace.folder / PARAMS).write_text(params.as_yaml())
        expected = Expected({}, promotion.expected().accepted)
        snapshot_stage.write(workspace.folder, table, expected, params)
        workspace.run(workspace.stages()[:-1], run_stage)
        rebuilt = models.load(workspace.folder / model_folder(stored.name))
        same_code = version.tags["code"] == code(params)
        same_files = _files(stored, Path(folder, "old")) == _files(rebuilt, Path(folder, "new"))

    name = f"{registry.name} version {number}"
    difference = float(np.abs(_forecasts(stored, table) - _forecasts(rebuilt, table)).mean())
    if same_files and difference == 0:
        return f"{name} is reproduced bit for bit."
    cause = "another processor, thread count or GPU" if same_code else "a change of code since then"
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


def _as_trained(recipe: Params, model: Model) -> Params:
    """With the model's own settings: a default that the recipe left open may have changed since."""
    own = model.settings.to_groups()
    own["train"]["device"] = recipe.settings.train.device  # not the GPU that its worker chose
    groups = {group: own[group] for group in ("window", "model", "train")}
    return Params.of(recipe.tree | groups | {"candidates": {}})


def _files(model: Model, folder: Path) -> dict[Path, bytes]:
    """What its method saves."""
    folder.mkdir()
    model.method.save(folder)
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def _forecasts(model: Model, table: Table) -> Values:
    split = Split.by_horizon(table, model.shape.pred_len, gate=True)
    panel = model.panel(table, split.held_out.starts)
    return model.backtest_sample(panel, split.validation).standardised().forecast
