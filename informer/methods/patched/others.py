"""The linear path's third map: from the recent course of every column to each target."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from informer.data import Part
from informer.features import Shape, evenly, lead_bands
from informer.methods.patched.residuals import Residuals
from informer.nn.ops import linear
from informer.nn.windows import Batch, Predict, Windows

PENALTIES = (0.001, 0.03, 0.3, 3.0, 30.0)  # as shares of the features' mean sum of squares
# The map counts in full where it removes 9% of the validation error, and not at all below 1%,
# beyond what so few windows could show by luck.
LEAST_GAIN, FULL_GAIN = 0.01, 0.09
MOST_FACTORS = 24  # a wider table is read through this many principal components
MOST_CHANNELS = 1024  # which come from this many columns, as finding them takes cubic time
MOST_FEATURES, MOST_WEIGHTS, LEAST_LAGS = 512, 2_000_000, 3
LARGEST_FEATURE = 25  # in deviations: one column's jump must not move the rest


class Moments(NamedTuple):
    """Sums over windows."""

    gram: Tensor  # (features, features)
    cross: Tensor  # (targets, pred_len, features): residuals times features
    squares: Tensor  # (targets, pred_len): of the residuals


class OtherColumns(nn.Module):
    factors: Tensor  # (factors, channels)
    weight: Tensor  # (targets, pred_len, factors * lags), and empty for a table of one column
    shares: Tensor  # (penalties, targets, pred_len): how far validation bears out each map

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        n_factors = min(shape.n_channels, MOST_FACTORS)
        n_features = min(MOST_FEATURES, MOST_WEIGHTS // (shape.n_targets * shape.pred_len))
        self.n_lags = min(shape.seq_len, max(LEAST_LAGS, n_features // n_factors))
        n_outputs = shape.n_targets if shape.n_channels > 1 else 0
        weight = torch.zeros(n_outputs, shape.pred_len, n_factors * self.n_lags)
        self.register_buffer("factors", torch.eye(n_factors, shape.n_channels))
        self.register_buffer("weight", weight)
        self.register_buffer("shares", torch.zeros(len(PENALTIES), *weight.shape[:2]))

    def predictor(self, windows: Windows) -> Predict:
        features = self._features(windows)

        def predict(batch: Batch) -> Tensor:
            flat = linear(features(batch), self.weight.flatten(0, 1))
            pattern = "window (target lead) -> window target lead"
            every_target = rearrange(flat, pattern, lead=self.shape.pred_len)
            return every_target.take_along_dim(batch.columns[..., None], 1)

        return predict

    def _features(self, windows: Windows) -> Callable[[Batch], Tensor]:
        """Gives (windows, factors * lags)."""
        pooling = _pooling(self.shape.seq_len, self.n_lags).to(windows.device)
        factor_rows = self.factors @ windows.anomaly
        limit = LARGEST_FEATURE * self.factors.abs().sum(1, keepdim=True)

        def features(batch: Batch) -> Tensor:
            past = batch.take_all(factor_rows, -self.shape.seq_len, 0)
            return (past @ pooling).clamp(-limit, limit).flatten(1)

        return features

    def find_factors(self, windows: Windows, train: Part) -> None:
        """In a wide table, the principal components of the changes from step to step."""
        if self.shape.n_channels <= MOST_FACTORS:
            return
        one_step = self.shape._replace(seq_len=1, pred_len=1)
        rows = windows.tensor(windows.panel.origins(train, one_step))
        channels = windows.tensor(evenly(np.arange(self.shape.n_channels), MOST_CHANNELS))
        now = windows.anomaly[channels[:, None], rows]
        before = windows.anomaly[channels[:, None], rows - 1]
        changes = (now - before).clamp_(-1, 1)  # so that no outlier makes a component
        _, components = torch.linalg.eigh(changes @ changes.T)  # the largest come last
        self.factors.zero_()
        self.factors[:, channels] = components[:, -MOST_FACTORS:].T

    def solve(self, train: Residuals, validation: Residuals | None) -> None:
        """Without `validation`, the shares stay as they are."""
        gram, cross, _ = self._moments(train)
        scale = torch.eye(len(gram), device=gram.device) * (gram.diagonal().mean() + 1e-9)
        maps = [cross @ torch.linalg.inv(gram + penalty * scale).float() for penalty in PENALTIES]
        if validation:
            self.shares.copy_(self._earned_shares(maps, validation))
        self.weight.zero_()
        for share, weight in zip(self.shares, maps, strict=True):
            self.weight += weight * share[..., None]

    def _earned_shares(self, maps: list[Tensor], validation: Residuals) -> Tensor:
        """For each target and band of lead times, the best map gets a share by what it gains."""
        gram, cross, squares = self._moments(validation)
        # A map w lowers the squared error by 2 w.cross - w.gram.w.
        saved = torch.stack([(w * (2 * cross - w @ gram.float())).sum(-1) for w in maps])
        band_of_lead = validation.windows.tensor(lead_bands(self.shape.pred_len))
        bands = F.one_hot(band_of_lead).float()  # (pred_len, bands)
        gains = (saved @ bands) / (squares @ bands + 1e-9)  # (penalties, targets, bands)
        best = gains.amax(0)
        # The further ahead, the more neighbouring windows' errors are alike, and the more is luck.
        mean_lead = torch.arange(1.0, len(bands) + 1, device=gram.device) @ bands / bands.sum(0)
        luck = (2 + mean_lead) / len(validation.samples)
        trust = ((best - luck - LEAST_GAIN) / (FULL_GAIN - LEAST_GAIN)).clamp(0, 1)
        return torch.where(gains == best, trust, 0) @ bands.T

    def _moments(self, residuals: Residuals) -> Moments:
        features = self._features(residuals.windows)
        gram = cross = squares = torch.zeros(())
        for batch, residual, _ in residuals:
            inputs = features(batch)
            gram = gram + (inputs.T @ inputs).double()
            cross = cross + (residual.flatten(1).T @ inputs).view_as(self.weight)
            squares = squares + residual.square().sum(0)
        return Moments(gram, cross, squares)


def _pooling(seq_len: int, n_lags: int) -> Tensor:
    """(seq_len, lags): the latest steps one by one, then ever wider means, all less the level."""
    n_single = max(1, 2 * n_lags // 3)
    growth = torch.linspace(0, 1, n_lags - n_single + 1)[1:]
    wide_edges = (n_single * (seq_len / n_single) ** growth).round().long().tolist()
    edges = [*range(n_single + 1), *wide_edges]  # in steps before the origin
    pooling = torch.zeros(seq_len, n_lags)
    for lag, (near, far) in enumerate(pairwise(edges)):
        if far > near:
            pooling[seq_len - far : seq_len - near, lag] = 1 / (far - near)
    return pooling - pooling.mean(0)
