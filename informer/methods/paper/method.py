"""Informer as published: a token is one step of all columns."""

from torch import Tensor

from informer.features import calendar_marks, count_marks
from informer.methods.neural import JOINT_SAMPLES_IN_A_BATCH, NeuralMethod
from informer.methods.paper.settings import PaperSettings
from informer.nn.network import Informer
from informer.nn.settings import OptimiserSettings
from informer.nn.windows import Batch, Predict, Windows

LOOKBACK = 96  # the authors' default


class PaperInformer(NeuralMethod):
    Settings = PaperSettings
    Training = OptimiserSettings
    joint = True
    settings: PaperSettings

    @classmethod
    def lookback(cls, season: int, pred_len: int) -> int:
        return LOOKBACK

    @classmethod
    def start_token(cls, seq_len: int) -> int:
        return seq_len // 2

    @property
    def windows_in_a_batch(self) -> int:
        return JOINT_SAMPLES_IN_A_BATCH

    def build(self) -> None:
        shape = self.shape
        n_marks = count_marks(shape.clock, self.settings.embed)
        self.network = Informer(self.settings, shape.n_channels, shape.n_targets, n_marks)

    def loss(self, error: Tensor) -> Tensor:
        return error.square().mean()

    def predictor(self, windows: Windows) -> Predict:
        shape = self.shape
        by_row = calendar_marks(shape.clock, windows.panel.table.times, self.settings.embed)
        marks = windows.tensor(by_row.T.copy())  # (marks, rows)
        n_unknown = shape.n_channels - shape.n_known

        def predict(batch: Batch) -> Tensor:
            x_dec = batch.take_all(windows.values, -shape.label_len, shape.pred_len).mT
            x_dec[:, shape.label_len :, :n_unknown] = self.settings.padding
            forecast: Tensor = self.network(
                batch.take_all(windows.values, -shape.seq_len, 0).mT,
                batch.take_all(marks, -shape.seq_len, 0).mT,
                x_dec,
                batch.take_all(marks, -shape.label_len, shape.pred_len).mT,
                keep=shape.pred_len,
            )
            return forecast.mT.float()

        return predict
