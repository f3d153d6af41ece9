"""The forecasts that a model has to beat."""

import torch
from torch import Tensor

from informer.method import Method, Predict, Session, Shape
from informer.ops import linear
from informer.settings import Settings
from informer.split import Part, Split
from informer.windows import Batch, Samples, Windows


def repeat(windows: Windows, period: int, pred_len: int) -> Predict:
    """Repeats the last `period` steps."""
    lags = torch.arange(pred_len, device=windows.device) % period
    return lambda batch: batch.take(windows.values, -period, 0)[..., lags]


class LastValue(Method):
    def on(self, windows: Windows) -> Predict:
        return repeat(windows, 1, self.shape.pred_len)


class SeasonalNaive(Method):
    def on(self, windows: Windows) -> Predict:
        return repeat(windows, min(self.shape.season, self.shape.seq_len), self.shape.pred_len)


class Ridge(Method):
    """One linear map for all series, from a window less its mean."""

    PENALTY = 1000.0  # for a long history; a short one would be flattened by it, and gets less
    MOST_WINDOWS = 400_000
    weight: Tensor

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.register_buffer("weight", torch.zeros(shape.pred_len, shape.seq_len))

    def fit(self, windows: Windows, split: Split, session: Session) -> None:
        self._solve(windows, split.train)

    def finish(self, windows: Windows, split: Split) -> None:
        self._solve(windows, split.seen)

    def _solve(self, windows: Windows, part: Part) -> None:
        seq_len, pred_len = self.shape.seq_len, self.shape.pred_len
        samples = Samples(windows, part, seq_len, pred_len)
        moments = windows.values.new_zeros(seq_len, seq_len + pred_len, dtype=torch.float64)
        for batch in samples.batches(self.MOST_WINDOWS, 4096):
            window = batch.take(windows.values, -seq_len, pred_len)[:, 0]
            window = window - window[:, :seq_len].mean(1, keepdim=True)
            moments += window[:, :seq_len].T @ window
        gram, cross = moments.split([seq_len, pred_len], 1)
        gram.diagonal().add_(min(self.PENALTY, len(samples) / 8))
        self.weight.copy_(torch.linalg.solve(gram, cross).T)

    def on(self, windows: Windows) -> Predict:
        def predict(batch: Batch) -> Tensor:
            past = batch.take(windows.values, -self.shape.seq_len, 0)
            level = past.mean(-1, keepdim=True)
            return level + linear(past - level, self.weight)

        return predict
