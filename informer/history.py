"""A linear map from a series' own history to its future, shared by all series.

It is a blend over look-backs and penalties, and over `plain` maps that read raw values instead of
anomalies, for when the seasonal shape has changed.
"""

from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor, nn

from informer.method import Predict, Shape
from informer.ops import linear
from informer.windows import Batch, Samples, Windows

PENALTIES = (0.001, 0.03, 0.3, 1.5, 8.0)
MOST_WINDOWS = 30_000
Option = tuple[bool, int, float]  # plain or not, look-back, penalty


class OwnHistory(nn.Module):
    weight: Tensor  # (pred_len, seq_len): the whole blend
    plain: Tensor  # the plain maps' part of it

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("weight", torch.zeros(shape.pred_len, shape.seq_len))
        self.register_buffer("plain", torch.zeros(shape.pred_len, shape.seq_len))
        self.blend: dict[Option, float] = {}

    def on(self, windows: Windows) -> Predict:
        seq_len, pred_len = self.shape.seq_len, self.shape.pred_len
        groups = windows.table.group_of_row if len(windows.table.ids) > 1 else [0]
        reach = torch.tensor(windows.scaler.reach[groups].T, device=windows.device)
        reach, plain_share = reach.expand_as(windows.anomaly), self.plain.sum(1)

        def predict(batch: Batch) -> Tensor:
            past, limit = batch.take(windows.anomaly, -seq_len, 0), 2 * batch.take(reach, -1, 0)
            # After a shift of level, the steps before it are drawn near to the new one.
            past = past.clamp(past[..., -1:] - limit, past[..., -1:] + limit)
            seasonal = batch.take(windows.seasonal, -seq_len, pred_len)
            forecast = linear(past, self.weight) + linear(seasonal[..., :seq_len], self.plain)
            return forecast - plain_share * seasonal[..., seq_len:]

        return predict

    def solve(self, train: Samples, validation: Samples | None) -> None:
        """Without `validation`, the blend of the last call is used again."""
        maps = self._maps(train, plain=False) | self._maps(train, plain=True)
        if validation:
            self.blend = self._shares(maps, validation)
        self.weight.zero_()
        self.plain.zero_()
        for option, weight in maps.items():
            self.weight += self.blend[option] * weight
            self.plain += self.blend[option] * weight * option[0]

    def _maps(self, samples: Samples, plain: bool) -> dict[Option, Tensor]:
        seq_len = self.shape.seq_len
        first = self._moments(samples, MOST_WINDOWS // 8, plain, 0 * self.weight)
        moments = self._moments(samples, MOST_WINDOWS, plain, _ridge(first, seq_len, 0.3))
        shortest = min(self.shape.season, seq_len) if plain else 1
        lengths = sorted({seq_len // part for part in (1, 2, 4) if seq_len // part >= shortest})
        options = product([plain], lengths, PENALTIES)
        return {each: _ridge(moments, *each[1:]) for each in options if self.blend.get(each, 1)}

    def _shares(self, maps: dict[Option, Tensor], validation: Samples) -> dict[Option, float]:
        """Options near the best are averaged, and with little evidence, more count as near."""
        views = {plain: next(self._centred(validation, 4096, plain)) for plain in (False, True)}
        errors = []
        for (plain, *_), weight in maps.items():
            past, future, mask = views[plain]
            errors.append(((future - linear(past, weight)) * mask).square().sum() + 1e-12)
        sharpness = min(30, 3 + validation.independent / 4)
        shares = (-sharpness * torch.stack(errors) / min(errors)).softmax(0)
        shares = shares * (shares > 0.005)
        return dict(zip(maps, (shares / shares.sum()).tolist(), strict=True))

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
    weight = torch.linalg.solve(gram, cross).T
    weight = weight + (1 - weight.sum(1, keepdim=True)) / length
    return nn.functional.pad(weight.float(), (seq_len - length, 0))
