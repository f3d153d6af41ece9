"""Chronos-2 reads the targets and all inputs of a window together, and gives quantiles."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from informer.data import Rows, Split
from informer.errors import InformerError
from informer.features import Panel, Shape
from informer.methods.base import Abilities, Forecast, Method
from informer.methods.pretrained.settings import PretrainedSettings
from informer.methods.pretrained.weights import locate, open_pipeline
from informer.methods.quantiles import interpolate
from informer.nn.device import choose_device
from informer.settings import ModelSettings, TrainSettings

MOST_TARGETS_TOGETHER = 32  # attention across series takes quadratic time
STEPS_IN_A_BATCH = 32_768  # series times context
VALIDATION_STEPS = 300_000  # likewise; on a CPU core they take about a minute


class Chronos(Method):
    Settings = PretrainedSettings
    abilities = Abilities(future_inputs=True, other_columns=True, gpu=True)
    requirements = ("chronos-forecasting",)
    settings: PretrainedSettings

    def __init__(self, settings: ModelSettings, train: TrainSettings, shape: Shape) -> None:
        super().__init__(settings, train, shape)
        if find_spec("chronos") is None:
            raise InformerError(
                "The pretrained model needs an extra: pip install 'informer-pipeline[pretrained]'."
            )
        self.device = str(choose_device(train.device))
        self.weights, self.revision = self.settings.weights, self.settings.revision
        self.steps_read = self.settings.context

    @property
    def longest_context(self) -> int:
        return self.settings.context

    @property
    def most_origins(self) -> int:
        return VALIDATION_STEPS // (self.steps_read * self.shape.n_channels)

    @property
    def pipeline(self) -> Any:
        return open_pipeline(locate(self.weights, self.revision)[0], self.device)

    def fit(self, panel: Panel, split: Split) -> None:
        """There is nothing to learn. The weights are found, and pinned."""
        folder, self.revision = locate(self.weights, self.revision)
        if Path(self.weights).is_dir():
            self.weights = str(folder.resolve())
        self.steps_read = min(self.settings.context, int(split.seen.lengths.max()))

    def predict(self, panel: Panel, origins: Rows, levels: Sequence[float]) -> Forecast:
        n_targets, pred_len = self.shape.n_targets, self.shape.pred_len
        together = n_targets if n_targets <= MOST_TARGETS_TOGETHER else 1
        windows = [
            self._window(panel, origin, slice(first, first + together))
            for origin in origins
            for first in range(0, n_targets, together)
        ]
        batch_size = max(1, STEPS_IN_A_BATCH // self.steps_read)
        outputs = self.pipeline.predict(windows, pred_len, batch_size=batch_size)
        knots = self.pipeline.quantiles
        scaled = np.concatenate(outputs).reshape(len(origins), n_targets, len(knots), pred_len)
        quantiles = np.moveaxis(panel.in_units(np.moveaxis(scaled, 2, 0), origins), 0, -1)
        median = interpolate(quantiles, knots, [0.5])[..., 0]
        return Forecast(median, interpolate(quantiles, knots, levels))

    def _window(self, panel: Panel, origin: int, targets: slice) -> dict[str, Any]:
        """In the form that Chronos takes, with NaN for what is missing."""
        shape, table = self.shape, panel.table
        first = max(
            origin - self.longest_context, table.starts[table.group_of(np.array([origin]))[0]]
        )

        def past(channels: slice | int) -> Any:
            rows = slice(first, origin)
            return np.where(panel.observed[channels, rows], panel.values[channels, rows], np.nan)

        inputs = range(shape.n_targets, shape.n_channels)
        known = range(shape.n_channels - shape.n_known, shape.n_channels)
        ahead = panel.values[:, origin : origin + shape.pred_len]
        return {
            "target": past(targets),
            "past_covariates": {str(channel): past(channel) for channel in inputs},
            "future_covariates": {str(channel): ahead[channel] for channel in known},
        }

    def save(self, folder: Path) -> None:
        facts = {"weights": self.weights, "revision": self.revision, "steps_read": self.steps_read}
        (folder / "pretrained.json").write_text(json.dumps(facts, indent=1))

    def load(self, folder: Path) -> None:
        facts = json.loads((folder / "pretrained.json").read_text())
        self.weights, self.revision = facts["weights"], facts["revision"]
        self.steps_read = facts["steps_read"]
