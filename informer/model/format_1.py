"""Turns a model that was saved in format 1 into format 2. The stored folder is never changed.

Format 1 kept the method and the calibration in one file, and called `informer` "default".
What it lacked is switched off, so that its forecasts stay as they were.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from informer.features import Identities

FILES_OF_FORMAT_1 = ("scaler.safetensors", "weights.safetensors")
RENAMED = {
    "linear.own.weight": "linear.history.weight",
    "linear.own.plain": "linear.history.raw_weight",
    "linear.known": "linear.known.weight",
    "linear.factors": "linear.others.factors",
    "linear.others": "linear.others.weight",
}


def upgrade(old: Path, facts: dict[str, Any], new: Path) -> dict[str, Any]:
    """Writes the files of format 2 into `new`, and returns the facts that go with them."""
    _upgrade_scaler(old / "scaler.safetensors", new / "scaler.safetensors", facts["shape"])
    stored = load_file(old / "weights.safetensors")
    calibration = {
        "width": stored.pop("intervals.width"),
        "offsets": stored.pop("intervals.errors"),
    }
    calibration["stretch"] = np.ones((*calibration["width"].shape, 2))
    save_file(calibration, new / "calibration.safetensors")

    weights = {name.removeprefix("method."): array for name, array in stored.items()}
    weights = {RENAMED.get(name, name): array for name, array in weights.items()}
    settings, shape = facts["settings"], facts["shape"]
    settings["model"] |= {"respect_zero": False, "follow_shifts": False, "adapt_band": False}
    if settings["model"]["preset"] == "default":
        settings["model"]["preset"] = "informer"
        settings["model"] |= {"quantile_head": False, "identity": False}
        settings["train"]["optimiser"] = "adam"
        nobody = Identities([], [], [], [])
        (new / "identities.json").write_text(json.dumps(nobody._asdict()))
        # What validation chose was not stored. Zeros stand for that, and a refit chooses again.
        unchosen = {
            "linear.history.shares": (2, 3, 5),
            "linear.known.shares": (4, shape["n_targets"]),
            "linear.others.shares": (5, *weights["linear.others.weight"].shape[:2]),
        }
        weights |= {name: np.zeros(size, np.float32) for name, size in unchosen.items()}
    save_file(weights, new / "weights.safetensors")
    del shape["n_marks"]
    return facts | {"negative": []}


def _upgrade_scaler(old: Path, new: Path, shape: dict[str, int]) -> None:
    with safe_open(old, "numpy") as file:
        facts = json.loads(file.metadata()["scaler"])
    facts["holidays"] = {"calendars": facts["holidays"]} if facts["holidays"] else None
    n_groups, n_targets = len(facts["ids"]), shape["n_targets"]
    no_effects = {
        "dates": np.zeros((n_groups, 1, n_targets), np.float32),
        "on_holidays": np.zeros((n_groups, facts["cycles"][0], n_targets), np.float32),
        "holiday_spread": np.ones((n_groups, n_targets), np.float32),
    }
    save_file(load_file(old) | no_effects, new, {"scaler": json.dumps(facts)})
