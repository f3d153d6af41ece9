"""The `default` preset's linear path, solved in closed form on seasonal anomalies.

Three maps, each fitted to what the one before it left over, with penalties chosen on validation:

1. `own`: a series' history to its future, shared by all series. It is a blend over look-backs and
   penalties, and over `plain` maps that read raw values, for when the seasonal shape has changed.
2. `known`: the part of each known-future input that its own history did not foretell.
3. `others`: the recent course of every column, for each target where that helps.
"""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor, nn

from informer.method import Predict, Shape
from informer.ops import linear
from informer.split import Part, Split
from informer.windows import Batch, Samples, Windows

OWN_PENALTIES = (0.001, 0.03, 0.3, 1.5, 8.0)
INPUT_PENALTIES = (0.001, 0.03, 0.3, 3.0, 30.0)
# The other columns count in full where they remove 9% of the validation error, and not below 1%,
# beyond what so few windows could show by luck.
LEAST_GAIN, FULL_GAIN = 0.01, 0.09
MOST_WINDOWS = 30_000
MOST_FACTORS = 24
Option = tuple[bool, int, float]  # plain or not, look-back, penalty


class LinearPath(nn.Module):
    own: Tensor
    plain: Tensor
    known: Tensor
    factors: Tensor
    others: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        n_factors = min(shape.n_channels, MOST_FACTORS)
        features = min(512, 2_000_000 // (shape.n_targets * shape.pred_len))
        self.lags = min(shape.seq_len, max(3, features // n_factors))
        outputs = shape.n_targets * (shape.n_channels > 1)
        self.register_buffer("own", torch.zeros(shape.pred_len, shape.seq_len))
        self.register_buffer("plain", torch.zeros(shape.pred_len, shape.seq_len))
        self.register_buffer("known", torch.zeros(shape.n_targets, shape.n_known))
        self.register_buffer("factors", torch.eye(n_factors, shape.n_channels))
        self.register_buffer("others", torch.zeros(outputs, shape.pred_len, n_factors * self.lags))
        self.blend: dict[Option, float] = {}
        self.penalties: dict[str, Tensor] = {}

    def on(self, windows: Windows) -> Predict:
        """Forecasts of the anomaly."""
        shape, mixed = self.shape, bool(self.others.any())
        factors = self.factors @ windows.anomaly if mixed else windows.anomaly
        groups = windows.table.group_of_row if len(windows.table.ids) > 1 else [0]
        reach = torch.tensor(windows.scaler.reach[groups].T, device=windows.device).expand_as(
            windows.anomaly
        )
        pooling, plain_share = self._pooling(), self.plain.sum(1)

        def predict(batch: Batch) -> Tensor:
            # After a shift of level, the steps before it are drawn near to the new one.
            history = batch.take(windows.anomaly, -shape.seq_len, 0)
            limit = 2 * batch.take(reach, -1, 0)
            forecast = linear(
                history.clamp(history[..., -1:] - limit, history[..., -1:] + limit), self.own
            )
            past, ahead = batch.take(windows.seasonal, -shape.seq_len, shape.pred_len).tensor_split(
                [shape.seq_len], -1
            )
            forecast = forecast + linear(past, self.plain) - plain_share * ahead
            if shape.n_known:
                forecast = forecast + self.known[batch.columns] @ self._surprises(windows, batch)
            if mixed:
                features = (batch.take_all(factors, -shape.seq_len, 0) @ pooling).flatten(1)
                every = linear(features, self.others.flatten(0, 1)).unflatten(
                    1, (-1, shape.pred_len)
                )
                forecast = forecast + every.take_along_dim(batch.columns[..., None], 1)
            return forecast

        return predict

    def fit(self, windows: Windows, split: Split) -> None:
        if self.shape.n_channels > MOST_FACTORS:
            rows = windows.origins(split.train, 1, 1)
            changes = (windows.anomaly[:, rows] - windows.anomaly[:, rows - 1]).clamp(-1, 1)
            self.factors.copy_(torch.linalg.eigh(changes @ changes.T)[1][:, -MOST_FACTORS:].T)
        self.solve(windows, split.train, split.validation)

    def solve(self, windows: Windows, part: Part, validation: Part | None = None) -> None:
        """Without `validation`, the choices of the last call are used again."""
        self.known.zero_()
        self.others.zero_()
        self._solve_own(windows, part, validation)
        if self.shape.n_known:
            self._solve_known(windows, part, validation)
        if len(self.others):
            self._solve_others(windows, part, validation)

    def _samples(self, windows: Windows, part: Part, joint: bool = False) -> Samples:
        return Samples(windows, part, self.shape.seq_len, self.shape.pred_len, joint)

    def _centred(
        self, samples: Samples, most: int, plain: bool
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Past and future less the past's mean, and which of the future counts."""
        seq_len, pred_len = self.shape.seq_len, self.shape.pred_len
        for batch in samples.batches(most, 4096):
            window = batch.take(samples.windows.anomaly, -seq_len, pred_len)[:, 0]
            if plain:
                window += batch.take(samples.windows.seasonal, -seq_len, pred_len)[:, 0]
            window -= window[:, :seq_len].mean(1, keepdim=True)
            yield window[:, :seq_len].contiguous(), window[:, seq_len:], samples.mask(batch)[:, 0]

    def _solve_own(self, windows: Windows, part: Part, validation: Part | None) -> None:
        seq_len, samples = self.shape.seq_len, self._samples(windows, part)
        lengths = sorted({max(1, seq_len // divisor) for divisor in (1, 2, 4)})
        maps: dict[Option, Tensor] = {}
        errors: dict[Option, Tensor] = {}
        for plain in (False, True):
            rough = _ridge(
                self._moments(samples, MOST_WINDOWS // 8, plain, 0 * self.own), seq_len, 0.3
            )
            moments = self._moments(samples, MOST_WINDOWS, plain, rough)
            options = [
                (plain, length, penalty)
                for length in lengths
                for penalty in OWN_PENALTIES
                if not plain or length >= min(self.shape.season, seq_len)
            ]
            maps |= {
                option: _ridge(moments, *option[1:])
                for option in options
                if self.blend.get(option, 1)
            }
            for past, future, mask in (
                self._centred(self._samples(windows, validation), 4096, plain) if validation else []
            ):
                errors |= {
                    option: ((future - linear(past, maps[option])) * mask).square().sum() + 1e-12
                    for option in options
                }
        if (
            validation
        ):  # options near the best are averaged, and with little evidence, more are near
            scores = torch.stack(list(errors.values()))
            sharpness = min(30, 3 + self._samples(windows, validation).independent / 4)
            shares = (-sharpness * scores / scores.min()).softmax(0)
            shares = shares * (shares > 0.005)
            self.blend = dict(zip(errors, (shares / shares.sum()).tolist(), strict=True))
        self.own.zero_()
        self.plain.zero_()
        for option, weight in maps.items():
            self.own += self.blend[option] * weight
            self.plain += self.blend[option] * weight * option[0]

    def _moments(self, samples: Samples, most: int, plain: bool, rough: Tensor) -> Tensor:
        """Products of the past with past and future. Windows that `rough` misses badly count less."""
        total = rough.new_zeros(self.shape.seq_len, sum(rough.shape)).double()
        for past, future, mask in self._centred(samples, most, plain):
            expected = linear(past, rough)
            future = future.where(mask, expected)  # so that a missing target pulls nowhere
            miss = (future - expected).square().mean(1, keepdim=True).sqrt()
            size = past.square().mean(1, keepdim=True).sqrt()
            weighted = past / ((miss + 0.05 + 0.25 * size) * (size / 10).clamp(1))
            total += linear(weighted.T.contiguous(), torch.cat([past, future], 1).T.contiguous())
        return total

    def _surprises(self, windows: Windows, batch: Batch) -> Tensor:
        shape = self.shape
        window = batch.take_all(windows.anomaly[-shape.n_known :], -shape.seq_len, shape.pred_len)
        return window[..., shape.seq_len :] - linear(window[..., : shape.seq_len], self.own)

    def _misses(self, windows: Windows, part: Part) -> Iterator[tuple[Batch, Tensor, Tensor]]:
        """What the maps solved so far leave over, for all targets at once, and which of it counts."""
        samples, predict = self._samples(windows, part, joint=True), self.on(windows)
        most = max(1000, min(12_000, 400_000 // self.shape.n_channels))
        for batch in samples.batches(most, max(1, 8192 // self.shape.n_channels)):
            actual, mask = batch.take(windows.anomaly, 0, self.shape.pred_len), samples.mask(batch)
            yield batch, (actual - predict(batch)) * mask, mask

    def _solve_known(self, windows: Windows, part: Part, validation: Part | None) -> None:
        def moments(rows: Part) -> Tensor:
            """(targets, inputs + 1, inputs + 1): products among the surprises and the miss."""
            total = torch.zeros(())
            for batch, miss, mask in self._misses(windows, rows):
                inputs = self._surprises(windows, batch)[:, None] * mask[:, :, None]
                terms = torch.cat([inputs, miss[:, :, None]], 2)
                total = total + torch.einsum("bcih,bcjh->cij", terms, terms).double()
            return total

        fitted = moments(part)
        gram, cross = fitted[:, :-1, :-1], fitted[:, :-1, -1]
        ridge = torch.diag_embed(gram.diagonal(0, 1, 2) + 1e-6 * gram.amax((1, 2))[:, None] + 1e-9)
        options = [torch.linalg.solve(gram + p * ridge, cross) for p in INPUT_PENALTIES[:4]]
        weights = torch.stack(options)
        if validation:  # a mild penalty wins a tie, as for a holiday that validation never sees
            terms = torch.cat([-weights, torch.ones_like(weights[..., :1])], -1)
            errors = torch.einsum("pci,cij,pcj->pc", terms, moments(validation), terms)
            errors[1] *= 1 - 2 * LEAST_GAIN
            self.penalties["known"] = errors.argmin(0)
        self.known.copy_(weights[self.penalties["known"], torch.arange(self.shape.n_targets)])

    def _pooling(self) -> Tensor:
        """(seq_len, lags): the latest steps one by one, then ever wider means, less the level."""
        seq_len, single = self.shape.seq_len, max(1, 2 * self.lags // 3)
        growth = torch.linspace(0, 1, self.lags - single + 1)[1:]
        wide = (single * (seq_len / single) ** growth).round().long().tolist()
        pooling = torch.zeros(seq_len, self.lags)
        for lag, (near, far) in enumerate(pairwise([*range(single + 1), *wide])):
            if far > near:
                pooling[seq_len - far : seq_len - near, lag] = 1 / (far - near)
        return (pooling - pooling.mean(0)).to(self.own.device)

    def _solve_others(self, windows: Windows, part: Part, validation: Part | None) -> None:
        factors, pooling = self.factors @ windows.anomaly, self._pooling()

        def moments(rows: Part) -> tuple[Tensor, Tensor, Tensor]:
            gram = cross = size = torch.zeros(())
            for batch, miss, _ in self._misses(windows, rows):
                features = (batch.take_all(factors, -self.shape.seq_len, 0) @ pooling).flatten(1)
                gram = gram + (features.T @ features).double()
                cross = cross + (miss.flatten(1).T @ features).view_as(self.others)
                size = size + miss.square().sum(0)
            return gram, cross, size

        gram, cross, _ = moments(part)
        ridge = torch.eye(len(gram), device=gram.device) * (gram.diagonal().mean() + 1e-9)
        inverses = [torch.linalg.inv(gram + p * ridge).float() for p in INPUT_PENALTIES]
        if validation:
            gram, held, size = moments(validation)
            changes = []  # in each target's squared error, by lead time
            for inverse in inverses:
                weights = cross @ inverse
                changes.append((weights * (weights @ gram.float() - 2 * held)).sum(-1))
            members = lead_bands(self.shape.pred_len).to(size.device)
            gains = -(torch.stack(changes) @ members) / (size @ members + 1e-9)
            leads = (
                torch.arange(1.0, len(members) + 1, device=size.device) @ members / members.sum(0)
            )
            luck = (2 + leads) / len(self._samples(windows, validation, joint=True))
            trust = ((gains.amax(0) - luck - LEAST_GAIN) / (FULL_GAIN - LEAST_GAIN)).clamp(0, 1)
            self.penalties["others"] = (trust * (gains == gains.amax(0))) @ members.T
        for share, inverse in zip(self.penalties["others"], inverses, strict=True):
            self.others += (cross @ inverse) * share[..., None]


def lead_bands(pred_len: int) -> Tensor:
    """(pred_len, bands): lead times in groups of 1 to 4, 5 to 16, 17 to 66, and so on."""
    return nn.functional.one_hot(torch.arange(1, pred_len + 1).log().div(1.4).long()).float()


def _ridge(moments: Tensor, length: int, penalty: float) -> Tensor:
    """(pred_len, seq_len): the map from the last `length` steps, about their own mean.

    Older steps are penalised more, which works as a soft limit on the look-back.
    """
    seq_len = len(moments)
    recent = moments[-length:, seq_len - length :]
    recent = recent - recent.mean(0)
    gram, cross = (recent - recent[:, :length].mean(1, keepdim=True)).tensor_split([length], 1)
    age = torch.arange(length, 0, -1, device=moments.device) * 2 / length
    gram = gram + torch.diag(penalty * age * (gram.diagonal().mean() + 1e-6))
    weight = torch.cholesky_solve(cross, torch.linalg.cholesky(gram)).T
    weight = weight + (1 - weight.sum(1, keepdim=True)) / length
    return nn.functional.pad(weight.float(), (seq_len - length, 0))
