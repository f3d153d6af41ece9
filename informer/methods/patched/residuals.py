"""What a forecast leaves over, for the next map of the linear path to explain."""

from collections.abc import Iterator

from torch import Tensor

from informer.data import Part
from informer.features import Shape
from informer.nn.windows import Batch, Predict, Samples, Windows

MOST_WINDOWS, LEAST_WINDOWS = 12_000, 1000
# A window holds every channel, so a wide table gets fewer of them, and fewer in a batch.
MOST_SERIES, SERIES_IN_A_BATCH = 400_000, 8192


class Residuals:
    """Yields each batch, its actuals less `predict`'s forecast, and which of those count."""

    def __init__(self, windows: Windows, part: Part, shape: Shape, predict: Predict) -> None:
        self.windows, self.shape, self.predict = windows, shape, predict
        self.samples = Samples(windows, part, shape, joint=True)

    def __iter__(self) -> Iterator[tuple[Batch, Tensor, Tensor]]:
        channels = self.shape.n_channels
        most = max(LEAST_WINDOWS, min(MOST_WINDOWS, MOST_SERIES // channels))
        for batch in self.samples.batches(most, max(1, SERIES_IN_A_BATCH // channels)):
            actual = batch.take(self.windows.anomaly, 0, self.shape.pred_len)
            mask = self.samples.mask(batch)  # (windows, targets, pred_len)
            yield batch, (actual - self.predict(batch)) * mask, mask
