"""A linear path reads the whole look-back, and an Informer corrects its forecast.

    forecast = seasonal shape + linear forecast + trust * spread * correction

The network sees one series at a time, in patches, standardised by its own recent mean and spread.
"""

import math

import torch
from einops import rearrange, repeat
from torch import Tensor

from informer.data import Part, Split
from informer.features import Panel, count_marks
from informer.methods.neural import VALIDATION_SAMPLES, NeuralMethod
from informer.methods.patched.leads import lead_bands
from informer.methods.patched.linear import LinearPath
from informer.methods.patched.patches import PAST_TOKENS, Patches
from informer.methods.patched.settings import PatchedSettings, PatchedTraining
from informer.methods.tensors import SERIES_IN_A_BATCH
from informer.nn.network import Informer
from informer.nn.windows import Batch, Predict, Windows

SEASONS_READ = 28  # for hourly data, four weeks
MOST_STEPS_READ = 1344  # solving the linear path takes cubic time
SERIES_FEATURES = 2  # of each step: the anomaly and the seasonal shape
OWN_MARKS = 3  # of each token: the season's phase as sine and cosine, and the window's spread
LARGEST_FEATURE = 8  # in deviations; the network has seen nothing beyond
LEAST_SPREAD = 1e-3  # so that a window which stands still can be divided by
LOG_SPREAD_FLOOR = 0.01
WINDOWS_FOR_HALF_TRUST = 10  # with this many independent validation windows, trust is halved


class PatchedInformer(NeuralMethod):
    Settings = PatchedSettings
    Training = PatchedTraining
    joint = False
    settings: PatchedSettings
    trust: Tensor  # (pred_len,): the share of the network's correction that is used

    @classmethod
    def lookback(cls, season: int, pred_len: int) -> int:
        """Where seasons are short, or there are none, four horizons of 112 to 672 steps in all."""
        at_least = min(max(4 * pred_len, 112), 672)
        at_most = max(MOST_STEPS_READ, 2 * season)
        return min(max(SEASONS_READ * season, at_least), at_most)

    @classmethod
    def start_token(cls, seq_len: int) -> int:
        return max(1, seq_len // SEASONS_READ)

    @property
    def own_marks(self) -> bool:
        """The paper's finer calendar would let the network recognise single days."""
        return self.settings.embed == "timeF"

    def build(self) -> None:
        shape = self.shape
        self.patches = Patches.of(shape)
        self.linear = LinearPath(shape)
        token_width = (SERIES_FEATURES + shape.n_known) * self.patches.length
        n_marks = OWN_MARKS if self.own_marks else count_marks(shape.clock, self.settings.embed)
        self.network = Informer(self.settings, token_width, self.patches.length, n_marks)
        torch.nn.init.zeros_(self.network.head.weight)  # training starts from the linear forecast
        torch.nn.init.zeros_(self.network.head.bias)
        trust = 0.0 if self.settings.paths == "linear" else 1.0
        self.register_buffer("trust", torch.full([shape.pred_len], trust))

    def loss(self, error: Tensor) -> Tensor:
        """Absolute error, in time and in frequency. Neighbouring errors are alike; frequencies are not."""
        spectrum: Tensor = torch.fft.rfft(error, norm="ortho")
        return error.abs().mean() + spectrum.abs().mean()

    def fit(self, panel: Panel, split: Split) -> None:
        windows, paths = Windows(panel, self.device), self.settings.paths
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
        bands = lead_bands(self.shape.pred_len).to(self.device)  # (pred_len, bands)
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
        return lambda batch: batch.take(windows.seasonal, 0, self.shape.pred_len) + linear(batch)

    def network_predictor(self, windows: Windows) -> Predict:
        patches, pred_len = self.patches, self.shape.pred_len
        linear, marks = self.linear.predictor(windows), self.marks(windows)
        offsets = patches.offsets(windows.device)
        encoded, decoded = slice(patches.n_past), slice(patches.n_past - patches.n_start, None)

        def predict(batch: Batch) -> Tensor:
            with torch.autocast(windows.device.type, enabled=False):
                linear_forecast = linear(batch)  # (windows, series, pred_len)
            steps, spread = self._features(windows, batch, linear_forecast)
            tokens = patches.to_tokens(steps)
            token_marks = self._token_marks(marks.T[batch.origins[:, None] + offsets], spread)
            output = self.network(
                tokens[:, encoded],
                token_marks[:, encoded],
                tokens[:, decoded],
                token_marks[:, decoded],
                keep=patches.n_future,
            )
            correction = patches.to_steps(output).view_as(linear_forecast).float()
            seasonal = batch.take(windows.seasonal, 0, pred_len)
            return seasonal + linear_forecast + self.trust * spread * correction

        return predict

    def _features(
        self, windows: Windows, batch: Batch, linear_forecast: Tensor
    ) -> tuple[Tensor, Tensor]:
        """What the network reads, (samples, features, steps), and each series' recent spread."""
        past_steps, pred_len = self.patches.past_steps, self.shape.pred_len
        past = batch.take(windows.anomaly, -past_steps, 0)  # (windows, series, steps)
        level = past.mean(-1, keepdim=True)
        spread = (past - level).square().mean(-1, keepdim=True).sqrt()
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

    def _token_marks(self, marks: Tensor, spread: Tensor) -> Tensor:
        """From each window's marks, (windows, tokens, marks), those of each of its series."""
        n_tokens, n_series = marks.shape[1], spread.shape[1]
        marks = repeat(marks, "window token mark -> (window series) token mark", series=n_series)
        if not self.own_marks:
            return marks
        size = rearrange(
            (spread + LOG_SPREAD_FLOOR).log(), "window series 1 -> (window series) 1 1"
        )
        return torch.cat([marks, size.expand(-1, n_tokens, 1)], -1)

    def marks(self, windows: Windows) -> Tensor:
        if not self.own_marks:
            return super().marks(windows)
        count = torch.from_numpy(self.shape.clock.count(windows.panel.table.times))
        angle = 2 * math.pi * (count % self.shape.season) / self.shape.season
        return torch.stack([angle.sin(), angle.cos()]).to(self.device)
