"""The `ridge` baseline: one linear map for all series, from a window less its mean."""

import torch
from torch import Tensor

from informer.data import Split
from informer.features import Panel
from informer.methods.base import Abilities
from informer.methods.tensors import TorchMethod
from informer.nn.ops import linear
from informer.nn.windows import Batch, Predict, Samples, Windows

LOOKBACK = 336  # this and the penalty are those of the usual baseline on ETT
PENALTY = 1000.0
WINDOWS_PER_PENALTY = 8  # the full penalty would flatten a short history, which gets less
MOST_WINDOWS, BATCH_SIZE = 400_000, 4096


class Ridge(TorchMethod):
    abilities = Abilities(gpu=True)
    weight: Tensor  # (pred_len, seq_len)

    @classmethod
    def lookback(cls, season: int, pred_len: int) -> int:
        return LOOKBACK

    def build(self) -> None:
        self.register_buffer("weight", torch.zeros(self.shape.pred_len, self.shape.seq_len))

    def fit(self, panel: Panel, split: Split) -> None:
        seq_len, pred_len = self.shape.seq_len, self.shape.pred_len
        windows = Windows(panel, self.device)
        samples = Samples(windows, split.train, self.shape)
        moments = windows.values.new_zeros(seq_len, seq_len + pred_len, dtype=torch.float64)
        for batch in samples.batches(MOST_WINDOWS, BATCH_SIZE):
            window = batch.take(windows.values, -seq_len, pred_len)[:, 0]
            window = window - window[:, :seq_len].mean(1, keepdim=True)
            moments += window[:, :seq_len].T @ window
        gram, cross = moments.split([seq_len, pred_len], 1)
        gram.diagonal().add_(min(PENALTY, len(samples) / WINDOWS_PER_PENALTY))
        self.weight.copy_(torch.linalg.solve(gram, cross).T)

    def predictor(self, windows: Windows) -> Predict:
        def predict(batch: Batch) -> Tensor:
            past = batch.take(windows.values, -self.shape.seq_len, 0)
            level = past.mean(-1, keepdim=True)
            return level + linear(past - level, self.weight)

        return predict
