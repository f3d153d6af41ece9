"""Turns a model that was saved in format 1 into format 2. The stored folder is never changed.

Format 1 kept the method and the calibration in one file, and called `informer` "default".
What it lacked is switched off, so that its forecasts stay as they were.
"""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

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
    shutil.copyfile(old / "scaler.safetensors", new / "scaler.safetensors")
    stored = load_file(old / "weights.safetensors")
    calibration = {
        "width": stored.pop("intervals.width"),
        "offsets": stored.pop("intervals.errors"),
    }
    calibration["stretch"] = np.ones((2, facts["shape"]["n_targets"]))
    save_file(calibration, new / "calibration.safetensors")

    weights = {name.removeprefix("method."): array for name, array in stored.items()}
    weights = {RENAMED.get(name, name): array for name, array in weights.items()}
    settings, shape = facts["settings"], facts["shape"]
    settings["model"] |= {"respect_zero": False, "follow_shifts": False}
    if settings["model"]["preset"] == "default":
        settings["model"]["preset"] = "informer"
        settings["model"]["quantile_head"] = False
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
