"""How a long piece of work shows its progress, and keeps it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm


@dataclass(frozen=True)
class Tracker:
    """Where a fit reports to. A method that learns in one go needs none of it."""

    title: str = "Training"
    checkpoint: Path | None = None  # training resumes from this file, if it exists
    log: Callable[[int, dict[str, float]], None] = lambda step, losses: None


def progress_bar(title: str, total: int, done: int = 0) -> "tqdm[Any]":
    """Drawn only on a terminal, and only once the work has taken a second."""
    return tqdm(desc=title, total=total, initial=done, disable=None, leave=False, delay=1)
