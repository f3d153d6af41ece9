"""What every way of forecasting has in common."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from torch import Tensor, nn

from informer.settings import Settings
from informer.split import Split
from informer.windows import Batch, Windows

Predict = Callable[[Batch], Tensor]  # to (windows, series, pred_len), on the standardised scale


class Shape(NamedTuple):
    """The sizes that a method is built for."""

    seq_len: int
    label_len: int
    pred_len: int
    season: int
    n_targets: int
    n_channels: int
    n_known: int
    n_marks: int


@dataclass(frozen=True)
class Session:
    """What surrounds a fit."""

    title: str = "Training"  # of its progress
    finish_on_validation: bool = True  # a benchmark must not learn from validation rows
    checkpoint: Path | None = None  # training resumes from this file, if it exists
    log: Callable[[int, dict[str, float]], None] = lambda step, losses: None


class Method(nn.Module):
    """Everything that is learned is a parameter or a buffer, so the state dict is the model."""

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__()
        self.settings, self.shape = settings, shape

    def fit(self, windows: Windows, split: Split, session: Session) -> None:
        """Learns from training rows. Validation rows only stop it and choose among options."""

    def finish(self, windows: Windows, split: Split) -> None:
        """Catches up with the validation rows, once they have served for calibration."""

    def on(self, windows: Windows) -> Predict:
        """The forecast function for these rows."""
        raise NotImplementedError
