"""The linear path: three ridge regressions on seasonal anomalies, solved in closed form.

Each is fitted to the residuals of those before it, and chooses its penalty on validation rows.

1. `history`: a series' own past.
2. `known`: the part of each known-future input that its own past did not foretell.
3. `others`: the recent course of every column, for each target where that helps.
"""

from torch import Tensor, nn

from informer.data import Part, Split
from informer.features import Shape
from informer.methods.patched.history import OwnHistory
from informer.methods.patched.known import KnownInputs
from informer.methods.patched.others import OtherColumns
from informer.methods.patched.residuals import Residuals
from informer.nn.windows import Batch, Predict, Samples, Windows


class LinearPath(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.history = OwnHistory(shape)
        self.known = KnownInputs(shape)
        self.others = OtherColumns(shape)

    def predictor(self, windows: Windows) -> Predict:
        """Forecasts of the anomaly. A map that is all zeros is passed over."""
        history = self.history.predictor(windows)
        additions = []
        if self.known.weight.any():
            additions.append(self.known.predictor(windows, self.history.weight))
        if self.others.weight.any():
            additions.append(self.others.predictor(windows))

        def predict(batch: Batch) -> Tensor:
            forecast = history(batch)
            for addition in additions:
                forecast = forecast + addition(batch)
            return forecast

        return predict

    def fit(self, windows: Windows, split: Split) -> None:
        self.others.find_factors(windows, split.train)
        self._solve(windows, split.train, split.validation)

    def refit(self, windows: Windows, split: Split) -> None:
        """On all rows, with the penalties that validation chose."""
        if not self.history.shares.any():  # a model of format 1 has not kept its choices
            self.fit(windows, split)
        self._solve(windows, split.seen, validation=None)

    def _solve(self, windows: Windows, train: Part, validation: Part | None) -> None:
        shape = self.shape

        def residuals() -> tuple[Residuals, Residuals | None]:
            """What the maps that are solved so far leave over."""
            predict = self.predictor(windows)
            of_validation = Residuals(windows, validation, shape, predict) if validation else None
            return Residuals(windows, train, shape, predict), of_validation

        self.known.weight.zero_()
        self.others.weight.zero_()
        validation_samples = Samples(windows, validation, shape) if validation else None
        self.history.solve(Samples(windows, train, shape), validation_samples)
        if shape.n_known:
            self.known.solve(*residuals(), self.history.weight)
        if shape.n_channels > 1:
            self.others.solve(*residuals())
