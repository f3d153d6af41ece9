"""Windows are indices, so this stage keeps only their lengths and how many each part holds."""

import json

import torch

from informer.lookback import choose_window
from informer.scaler import Scaler
from informer.split import Split
from informer.windows import Windows
from pipeline import snapshot
from pipeline.params import Params
from pipeline.project import Project
from pipeline.stages import SCALER, SNAPSHOT, WINDOWS


def run(project: Project, params: Params) -> None:
    table = snapshot.load(SNAPSHOT)
    split = Split.by_horizon(table, params.settings.window.pred_len, gate=True)
    windows = Windows.of(table, Scaler.load(SCALER), torch.device("cpu"))
    parts = {"train": split.train, "validation": split.validation, "gate": split.held_out}
    plans = {}
    for name, settings in params.candidates().items():
        shape = choose_window(settings, windows, split)
        plans[name] = {"seq_len": shape.seq_len, "label_len": shape.label_len} | {
            f"{kind}_windows": len(windows.origins(part, shape.seq_len, shape.pred_len))
            for kind, part in parts.items()
        }
    WINDOWS.write_text(json.dumps(plans, indent=1))
