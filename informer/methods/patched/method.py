"""A linear path reads the whole look-back, and an Informer corrects its forecast.

    forecast = seasonal shape + linear forecast + trust * spread * correction

The network sees one series at a time, in patches, standardised by its own recent mean and spread.
"""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from einops import repeat
from torch import Tensor

from informer.data import Part, Rows, Split
from informer.features import Identities, Panel, lead_bands
from informer.methods.base import Forecast
from informer.methods.lookback import SEASONS_READ, long_lookback
from informer.methods.neural import VALIDATION_SAMPLES, NeuralMethod
from informer.methods.patched.linear import LinearPath
from informer.methods.patched.marks import Marks, count_own_marks
from informer.methods.patched.patches import PAST_TOKENS, Patches
from informer.methods.patched.settings import PatchedSettings, PatchedTraining
from informer.methods.quantiles import interpolate
from informer.methods.tensors import SERIES_IN_A_BATCH
from informer.nn.network import Informer
from informer.nn.windows import Batch, Predict, Samples, Windows

SERIES_FEATURES = 2  # of each step: the anomaly and the seasonal shape
LARGEST_FEATURE = 8  # in deviations; the network has seen nothing beyond
LEAST_SPREAD = 1e-3  # so that a window which stands still can be divided by
WINDOWS_FOR_HALF_TRUST = 10  # with this many independent validation windows, trust is halved
KNOTS = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)  # the quantiles that the network learns
PINBALL_WEIGHT = 4  # which makes that loss about as large as the point forecast's
# An offset is learned in units of the recent spread plus half that of the whole look-back, so that
# a calm spell can end. It starts at this multiple of its level's logit.
LONG_SPREAD_SHARE, USUAL_OFFSET = 0.5, 0.35
IDENTITIES = "identities.json"


class PatchedInformer(NeuralMethod):
    Settings = PatchedSettings
    Training = PatchedTraining
    joint = False
    settings: PatchedSettings
    trust: Tensor  # (pred_len,): the share of the network's correction that is used

    @classmethod
    def lookback(cls, season: int, pred_len: int) -> int:
        return long_lookback(season, pred_len)

    @classmethod
    def start_token(cls, seq_len: int) -> int:
        return max(1, seq_len // SEASONS_READ)

    @property
    def gives_quantiles(self) -> bool:
        return self.settings.quantile_head and self.settings.paths != "linear"

    def build(self) -> None:
        shape = self.shape
        self.patches = Patches.of(shape)
        self.linear = LinearPath(shape)
        self.identities = Identities([], [], [], [])
        token_width = (SERIES_FEATURES + shape.n_known) * self.patches.length
        n_marks = count_own_marks(self.settings, shape)
        n_outputs = 1 + len(KNOTS) if self.gives_quantiles else 1
        self.network = Informer(
            self.settings, token_width, n_outputs * self.patches.length, n_marks
        )
        torch.nn.init.zeros_(self.network.head.weight)  # training starts from the linear forecast
        torch.nn.init.zeros_(self.network.head.bias)
        trust = 0.0 if self.settings.paths == "linear" else 1.0
        self.register_buffer("trust", torch.full([shape.pred_len], trust))

    def loss(self, error: Tensor) -> Tensor:
        """Absolute error, in time and in frequency. Neighbouring errors are alike; frequencies are not."""
        spectrum: Tensor = torch.fft.rfft(error, norm="ortho")
        return error.abs().mean() + spectrum.abs().mean()

    def objective(self, samples: Samples) -> Callable[[Batch], Tensor]:
        if not self.gives_quantiles:
            return super().objective(samples)
        outputs, windows = self._outputs(samples.windows), samples.windows
        knots = torch.tensor(KNOTS, device=self.device)[:, None]

        def objective(batch: Batch) -> Tensor:
            point, offsets = outputs(batch)
            mask = samples.mask(batch)
            error = (point - batch.take(windows.values, 0, self.shape.pred_len)) * mask
            # The quantiles lie around the point forecast, and do not pull on it.
            miss = -(error.detach()[:, :, None] + offsets) * mask[:, :, None]
            pinball = torch.maximum(knots * miss, (knots - 1) * miss)
            return self.loss(error) + PINBALL_WEIGHT * pinball.mean()

        return objective

    def validation_score(self, samples: Samples, batches: list[Batch]) -> Callable[[], float]:
        """With quantiles, the training loss: they may improve while the point forecast does not."""
        if not self.gives_quantiles:
            return super().validation_score(samples, batches)
        loss, count = self.objective(samples), sum(len(batch.origins) for batch in batches)
        return lambda: float(sum(loss(batch) * len(batch.origins) for batch in batches) / count)

    def predict(self, panel: Panel, origins: Rows, levels: Sequence[float]) -> Forecast:
        if not (self.gives_quantiles and levels):
            return super().predict(panel, origins, levels)
        windows = Windows(panel, self.device)
        outputs = self._outputs(windows)

        def point_and_knots(batch: Batch) -> Tensor:
            point, offsets = outputs(batch)
            return point[:, :, None] + F.pad(offsets, (0, 0, 1, 0))

        scaled = self.in_batches(point_and_knots, windows, origins).movedim(2, 0).cpu().numpy()
        in_units = panel.in_units(scaled, origins)
        return Forecast(in_units[0], interpolate(np.moveaxis(in_units[1:], 0, -1), KNOTS, levels))

    def fit(self, panel: Panel, split: Split) -> None:
        windows, paths = Windows(panel, self.device), self.settings.paths
        self.identities = Identities.of(panel)
        if paths == "network":
            self.linear.history.set_to_mean(PAST_TOKENS * self.patches.length)
        else:
            self.linear.fit(windows, split)
        if paths != "linear":
            super().fit(panel, split)
        if paths == "both":
            self.trust.copy_(self._earned_trust(windows, split.validation))

    def refit(self, panel: Panel, split: Split) -> None:
        if self.settings.paths != "network":
            self.linear.refit(Windows(panel, self.device), split)
        if self.trust.any():
            super().refit(panel, split)

    @torch.no_grad()
    def _earned_trust(self, windows: Windows, validation: Part) -> Tensor:
        """The share of the correction that lowers the validation error most, by least squares.

        It is the mean of one share for all lead times and one for each band of them.
        """
        samples = self.samples(windows, validation)
        batches = samples.batches(2 * VALIDATION_SAMPLES, SERIES_IN_A_BATCH)

        def errors(predict: Predict) -> Tensor:
            return torch.cat([samples.error(predict, batch) for batch in batches])

        linear_errors = errors(self._linear_predictor(windows))
        removed = linear_errors - errors(self.network_predictor(windows))
        agreement = (linear_errors * removed).sum((0, 1))  # (pred_len,)
        size = removed.square().sum((0, 1)) + 1e-12
        bands = F.one_hot(
            windows.tensor(lead_bands(self.shape.pred_len))
        ).float()  # (pred_len, bands)
        by_band = bands @ ((agreement @ bands) / (size @ bands)).clamp(0, 1)
        overall = (agreement.sum() / size.sum()).clamp(0, 1)
        evidence = samples.independent
        return (by_band + overall) / 2 * evidence / (evidence + WINDOWS_FOR_HALF_TRUST)

    def predictor(self, windows: Windows) -> Predict:
        if self.trust.any():
            return self.network_predictor(windows)
        return self._linear_predictor(windows)

    def _linear_predictor(self, windows: Windows) -> Predict:
        linear = self.linear.predictor(windows)
        return lambda batch: windows.usual(batch, self.shape.pred_len) + linear(batch)

    def network_predictor(self, windows: Windows) -> Predict:
        outputs = self._outputs(windows)
        return lambda batch: outputs(batch)[0]

    def _outputs(self, windows: Windows) -> Callable[[Batch], tuple[Tensor, Tensor]]:
        """Gives the point forecast and, as (windows, series, knots, pred_len), the quantiles' offsets."""
        patches, seq_len, pred_len = self.patches, self.shape.seq_len, self.shape.pred_len
        linear = self.linear.predictor(windows)
        marks = Marks(self.settings, self.shape, self.identities, windows)
        token_starts = patches.offsets(windows.device)
        encoded, decoded = slice(patches.n_past), slice(patches.n_past - patches.n_start, None)

        usual_offsets = USUAL_OFFSET * torch.tensor(KNOTS, device=self.device).logit()[:, None]

        def predict(batch: Batch) -> tuple[Tensor, Tensor]:
            with torch.autocast(windows.device.type, enabled=False):
                linear_forecast = linear(batch)  # (windows, series, pred_len)
            steps, spread = self._features(windows, batch, linear_forecast)
            tokens = patches.to_tokens(steps)
            level = batch.take(windows.values, -patches.past_steps, 0).mean(-1, keepdim=True)
            token_marks = marks.of(batch, token_starts, level, spread, self.network.training)
            output = self.network(
                tokens[:, encoded],
                token_marks[:, encoded],
                tokens[:, decoded],
                token_marks[:, decoded],
                keep=patches.n_future,
            )
            steps = patches.to_steps(output).unflatten(0, spread.shape[:2]).float()
            correction, offsets = steps[:, :, 0], steps[:, :, 1:]
            point = (
                windows.usual(batch, pred_len) + linear_forecast + self.trust * spread * correction
            )
            if self.gives_quantiles:
                width = spread + LONG_SPREAD_SHARE * _spread(
                    batch.take(windows.anomaly, -seq_len, 0)
                )
                offsets = (offsets + usual_offsets) * (width[..., None] + LEAST_SPREAD)
            return point, offsets

        return predict

    def _features(
        self, windows: Windows, batch: Batch, linear_forecast: Tensor
    ) -> tuple[Tensor, Tensor]:
        """What the network reads, (samples, features, steps), and each series' recent spread."""
        past_steps, pred_len = self.patches.past_steps, self.shape.pred_len
        past = batch.take(windows.anomaly, -past_steps, 0)  # (windows, series, steps)
        level = past.mean(-1, keepdim=True)
        spread = _spread(past)
        # The linear forecast stands where the paper's decoder has zeros.
        anomaly = (torch.cat([past, linear_forecast], -1) - level) / (spread + LEAST_SPREAD)
        seasonal = batch.take(windows.seasonal, -past_steps, pred_len)
        seasonal = seasonal - seasonal[..., :past_steps].mean(-1, keepdim=True)
        features = torch.stack([anomaly, seasonal], 2).flatten(0, 1)
        if self.shape.n_known:
            known = batch.take_all(windows.values[-self.shape.n_known :], -past_steps, pred_len)
            pattern = "window input step -> (window series) input step"
            features = torch.cat([features, repeat(known, pattern, series=past.shape[1])], 1)
        return features.clamp(-LARGEST_FEATURE, LARGEST_FEATURE), spread

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / IDENTITIES).write_text(json.dumps(self.identities._asdict()))

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.identities = Identities(**json.loads((folder / IDENTITIES).read_text()))


def _spread(steps: Tensor) -> Tensor:
    return (steps - steps.mean(-1, keepdim=True)).square().mean(-1, keepdim=True).sqrt()
