"""The `paper` preset."""

from torch import Tensor

from informer.method import Predict, Shape
from informer.network import Informer
from informer.settings import Settings
from informer.trained import Trained
from informer.windows import Batch, Windows


class PaperInformer(Trained):
    """Informer as published: a token is one step of all columns."""

    joint = True

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.network = Informer(settings.model, shape.n_channels, shape.n_targets, shape.n_marks)

    def loss(self, error: Tensor) -> Tensor:
        return error.square().mean()

    def on(self, windows: Windows) -> Predict:
        shape, marks = self.shape, self._marks(windows)
        hidden = shape.n_channels - shape.n_known

        def predict(batch: Batch) -> Tensor:
            x_dec = batch.take_all(windows.values, -shape.label_len, shape.pred_len).mT
            x_dec[:, shape.label_len :, :hidden] = self.settings.model.padding
            forecast: Tensor = self.network(
                batch.take_all(windows.values, -shape.seq_len, 0).mT,
                batch.take_all(marks, -shape.seq_len, 0).mT,
                x_dec,
                batch.take_all(marks, -shape.label_len, shape.pred_len).mT,
                keep=shape.pred_len,
            )
            return forecast.mT.float()

        return predict
