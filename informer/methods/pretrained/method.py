"""Chronos-2 reads the targets and all inputs of a window together, and gives quantiles."""

import json
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from informer.data import Rows, Split, Values
from informer.errors import InformerError
from informer.features import Panel, Shape
from informer.features.scaler import channels, moments, standardised
from informer.methods.base import Abilities, Forecast, Method
from informer.methods.pretrained.kept import kept_or_made, key_of
from informer.methods.pretrained.settings import PretrainedSettings
from informer.methods.pretrained.weights import locate, open_pipeline
from informer.methods.quantiles import interpolate
from informer.nn.device import choose_device
from informer.settings import ModelSettings, TrainSettings

MOST_TARGETS_TOGETHER = 32  # attention across series takes quadratic time
STEPS_IN_A_BATCH = 32_768  # series times context
VALIDATION_STEPS = 300_000  # likewise; on a CPU core they take about a minute
STEPS_AT_A_TIME, LEAST_WINDOWS_AT_A_TIME = 4_000_000, 16  # are held in memory together
KNOTS = (0.01, *(twentieth / 20 for twentieth in range(1, 20)), 0.99)  # Chronos-2's own quantiles


class Window(NamedTuple):
    scaled: Values  # (channels, rows), by their own past, and NaN where they are unknown
    mean: Values  # (targets, 1, 1)
    std: Values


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
        windows, parts = self._windows(panel, origins), []
        size = max(1, STEPS_AT_A_TIME // (self.steps_read * self.shape.n_channels))
        while batch := list(islice(windows, max(size, LEAST_WINDOWS_AT_A_TIME))):
            parts += self._quantiles(batch)
        quantiles = np.reshape(parts, (len(origins), n_targets, pred_len, len(KNOTS)))
        return Forecast(quantiles[..., KNOTS.index(0.5)], interpolate(quantiles, KNOTS, levels))

    def _windows(self, panel: Panel, origins: Rows) -> Iterator[Window]:
        """From the data's units, since a scaler changes from night to night and a window must not."""
        values, _ = channels(panel.table, panel.scaler.holidays)
        n_targets = self.shape.n_targets
        together = n_targets if n_targets <= MOST_TARGETS_TOGETHER else 1
        starts = panel.table.starts[panel.table.group_of(origins)]
        for start, origin in zip(starts, origins, strict=True):
            rows = slice(max(start, origin - self.longest_context), origin + self.shape.pred_len)
            for first in range(0, n_targets, together):
                columns = [*range(first, first + together), *range(n_targets, values.shape[1])]
                yield self._window(values[rows, columns])

    def _window(self, values: NDArray[np.float64]) -> Window:
        """From (rows, channels), which end with the horizon."""
        pred_len, n_measured = self.shape.pred_len, values.shape[1] - self.shape.n_known
        mean, std = moments(values[:-pred_len])
        scaled = standardised(values, mean, std).T
        scaled[:n_measured, -pred_len:] = np.nan
        n_targets = values.shape[1] - (self.shape.n_channels - self.shape.n_targets)
        return Window(scaled, mean[:n_targets, None, None], std[:n_targets, None, None])

    def _quantiles(self, windows: list[Window]) -> list[Values]:
        """For each window, (targets, pred_len, KNOTS) in the data's units."""
        pred_len, n_targets = self.shape.pred_len, len(windows[0].mean)
        model = f"{self.revision} {pred_len} {n_targets} {self.shape.n_known}"

        def forecast(places: list[int]) -> list[Values]:
            tasks = [self._task(windows[place].scaled, n_targets) for place in places]
            batch_size = max(1, STEPS_IN_A_BATCH // self.steps_read)
            outputs = self.pipeline.predict(tasks, pred_len, batch_size=batch_size)
            return [
                interpolate(each.numpy().mT, self.pipeline.quantiles, KNOTS) for each in outputs
            ]

        flat = kept_or_made([key_of(model, window.scaled) for window in windows], forecast)
        return [
            scaled.reshape(n_targets, pred_len, len(KNOTS)) * window.std + window.mean
            for scaled, window in zip(flat, windows, strict=True)
        ]

    def _task(self, scaled: Values, n_targets: int) -> dict[str, Any]:
        """In the form that Chronos takes."""
        past, ahead = np.split(scaled, [-self.shape.pred_len], 1)
        inputs = range(n_targets, len(scaled))
        known = range(len(scaled) - self.shape.n_known, len(scaled))
        return {
            "target": past[:n_targets],
            "past_covariates": {str(channel): past[channel] for channel in inputs},
            "future_covariates": {str(channel): ahead[channel] for channel in known},
        }

    def save(self, folder: Path) -> None:
        facts = {"weights": self.weights, "revision": self.revision, "steps_read": self.steps_read}
        (folder / "pretrained.json").write_text(json.dumps(facts, indent=1))

    def load(self, folder: Path) -> None:
        facts = json.loads((folder / "pretrained.json").read_text())
        self.weights, self.revision = facts["weights"], facts["revision"]
        self.steps_read = facts["steps_read"]
