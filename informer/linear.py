"""The `default` preset's linear path, solved in closed form on seasonal anomalies.

Three maps, each fitted to what the ones before it left over, with penalties chosen on validation:

1. `own`: a series' own history.
2. `known`: the part of each known-future input that its own history did not foretell.
3. `others`: the recent course of every column, for each target where that helps.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import torch
from torch import Tensor, nn

from informer.history import OwnHistory
from informer.method import Predict, Shape
from informer.ops import linear
from informer.split import Part, Split
from informer.windows import Batch, Samples, Windows, spread

PENALTIES = (0.001, 0.03, 0.3, 3.0, 30.0)
# The other columns count in full where they remove 9% of the validation error, and not below 1%,
# beyond what so few windows could show by luck.
LEAST_GAIN, FULL_GAIN = 0.01, 0.09
MOST_FACTORS = 24  # a wider table is read through this many principal components
MOST_CHANNELS = 1024  # which come from this many columns, as finding them takes cubic time


class LinearPath(nn.Module):
    known: Tensor  # (targets, known-future inputs)
    factors: Tensor  # (factors, channels)
    others: Tensor  # (targets, pred_len, factors * lags)

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, self.own = shape, OwnHistory(shape)
        n_factors = min(shape.n_channels, MOST_FACTORS)
        features = min(512, 2_000_000 // (shape.n_targets * shape.pred_len))
        self.lags = min(shape.seq_len, max(3, features // n_factors))
        outputs = shape.n_targets * (shape.n_channels > 1)
        self.register_buffer("known", torch.zeros(shape.n_targets, shape.n_known))
        self.register_buffer("factors", torch.eye(n_factors, shape.n_channels))
        self.register_buffer("others", torch.zeros(outputs, shape.pred_len, n_factors * self.lags))

    def on(self, windows: Windows) -> Predict:
        """Forecasts of the anomaly."""
        own = self.own.on(windows)
        features = self._features(windows) if self.others.any() else None

        def predict(batch: Batch) -> Tensor:
            forecast = own(batch)
            if self.shape.n_known:
                forecast = forecast + self.known[batch.columns] @ self._surprises(windows, batch)
            if features:
                every = linear(features(batch), self.others.flatten(0, 1))
                every = every.unflatten(1, (-1, self.shape.pred_len))
                forecast = forecast + every.take_along_dim(batch.columns[..., None], 1)
            return forecast

        return predict

    def fit(self, windows: Windows, split: Split) -> None:
        if self.shape.n_channels > MOST_FACTORS:
            rows = windows.origins(split.train, 1, 1)
            read = spread(torch.arange(self.shape.n_channels, device=rows.device), MOST_CHANNELS)
            changes = (
                windows.anomaly[read[:, None], rows] - windows.anomaly[read[:, None], rows - 1]
            )
            changes = changes.clamp_(-1, 1)
            components = torch.linalg.eigh(changes @ changes.T)[1][:, -MOST_FACTORS:]
            self.factors.zero_()[:, read] = components.T
        self.solve(windows, split.train, split.validation)

    def solve(self, windows: Windows, train: Part, validation: Part | None = None) -> None:
        """Without `validation`, the choices of the last call are used again."""

        def samples(part: Part, joint: bool) -> Samples:
            return Samples(windows, part, self.shape.seq_len, self.shape.pred_len, joint)

        self.known.zero_()
        self.others.zero_()
        self.own.solve(samples(train, False), samples(validation, False) if validation else None)
        joint = samples(train, True), samples(validation, True) if validation else None
        if self.shape.n_known:
            self._solve_known(*joint)
        if len(self.others):
            self._solve_others(*joint)

    def _misses(self, samples: Samples) -> Iterator[tuple[Batch, Tensor, Tensor]]:
        """What the maps solved so far leave over, for all targets at once, and which of it counts."""
        predict, channels = self.on(samples.windows), self.shape.n_channels
        most = max(1000, min(12_000, 400_000 // channels))
        for batch in samples.batches(most, max(1, 8192 // channels)):
            actual = batch.take(samples.windows.anomaly, 0, samples.pred_len)
            mask = samples.mask(batch)
            yield batch, (actual - predict(batch)) * mask, mask

    def _surprises(self, windows: Windows, batch: Batch) -> Tensor:
        seq_len, pred_len = self.shape.seq_len, self.shape.pred_len
        window = batch.take_all(windows.anomaly[-self.shape.n_known :], -seq_len, pred_len)
        return window[..., seq_len:] - linear(window[..., :seq_len], self.own.weight)

    def _solve_known(self, train: Samples, validation: Samples | None) -> None:
        def moments(samples: Samples) -> Tensor:
            """(targets, inputs + 1, inputs + 1): products among the surprises and the miss."""
            total = torch.zeros(())
            for batch, miss, mask in self._misses(samples):
                inputs = self._surprises(samples.windows, batch)[:, None] * mask[:, :, None]
                terms = torch.cat([inputs, miss[:, :, None]], 2)
                total = total + torch.einsum("bcih,bcjh->cij", terms, terms).double()
            return total

        fitted = moments(train)
        gram, cross = fitted[:, :-1, :-1], fitted[:, :-1, -1]
        ridge = torch.diag_embed(gram.diagonal(0, 1, 2) + 1e-6 * gram.amax((1, 2))[:, None] + 1e-9)
        weights = torch.stack([torch.linalg.solve(gram + p * ridge, cross) for p in PENALTIES[:4]])
        if validation:  # a mild penalty wins a tie, as for a holiday that validation never sees
            terms = torch.cat([-weights, torch.ones_like(weights[..., :1])], -1)
            errors = torch.einsum("pci,cij,pcj->pc", terms, moments(validation), terms)
            errors[1] *= 1 - 2 * LEAST_GAIN
            self.known_penalty = errors.argmin(0)
        self.known.copy_(weights[self.known_penalty, torch.arange(self.shape.n_targets)])

    def _features(self, windows: Windows) -> Callable[[Batch], Tensor]:
        """Of each factor: its latest steps one by one, then ever wider means, less its level."""
        seq_len, single = self.shape.seq_len, max(1, 2 * self.lags // 3)
        growth = torch.linspace(0, 1, self.lags - single + 1)[1:]
        wide = (single * (seq_len / single) ** growth).round().long().tolist()
        pooling = torch.zeros(seq_len, self.lags)
        for lag, (near, far) in enumerate(pairwise([*range(single + 1), *wide])):
            if far > near:
                pooling[seq_len - far : seq_len - near, lag] = 1 / (far - near)
        pooling = (pooling - pooling.mean(0)).to(windows.device)
        factors = self.factors @ windows.anomaly
        # One column's jump must not move the rest.
        limit = 25 * self.factors.abs().sum(1, keepdim=True)
        return lambda batch: (
            (batch.take_all(factors, -seq_len, 0) @ pooling).clamp(-limit, limit).flatten(1)
        )

    def _solve_others(self, train: Samples, validation: Samples | None) -> None:
        features = self._features(train.windows)

        def moments(samples: Samples) -> tuple[Tensor, Tensor, Tensor]:
            gram = cross = size = torch.zeros(())
            for batch, miss, _ in self._misses(samples):
                inputs = features(batch)
                gram = gram + (inputs.T @ inputs).double()
                cross = cross + (miss.flatten(1).T @ inputs).view_as(self.others)
                size = size + miss.square().sum(0)
            return gram, cross, size

        gram, cross, _ = moments(train)
        ridge = torch.eye(len(gram), device=gram.device) * (gram.diagonal().mean() + 1e-9)
        maps = [cross @ torch.linalg.inv(gram + p * ridge).float() for p in PENALTIES]
        if validation:
            gram, held, size = moments(validation)
            # What each map takes off each target's squared error, by lead time.
            saved = torch.stack(
                [(each * (2 * held - each @ gram.float())).sum(-1) for each in maps]
            )
            bands = lead_bands(self.shape.pred_len).to(size.device)
            gains = (saved @ bands) / (size @ bands + 1e-9)
            leads = torch.arange(1.0, len(bands) + 1, device=size.device) @ bands / bands.sum(0)
            best, luck = gains.amax(0), (2 + leads) / len(validation)
            trust = ((best - luck - LEAST_GAIN) / (FULL_GAIN - LEAST_GAIN)).clamp(0, 1)
            self.other_shares = (trust * (gains == best)) @ bands.T
        for share, each in zip(self.other_shares, maps, strict=True):
            self.others += each * share[..., None]


def lead_bands(pred_len: int) -> Tensor:
    """(pred_len, bands): lead times in groups of 1 to 4, 5 to 16, 17 to 66, and so on."""
    return nn.functional.one_hot(torch.arange(1, pred_len + 1).log().div(1.4).long()).float()
