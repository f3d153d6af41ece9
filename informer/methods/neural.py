"""What both Informers do around their network: train it, go on training it, and show its attention."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor

from informer.data import Part, Rows, Split, Values
from informer.features import Panel
from informer.methods.base import Abilities
from informer.methods.tensors import SERIES_IN_A_BATCH, TorchMethod
from informer.nn.network import Informer, recorded_attention
from informer.nn.settings import NetworkSettings, OptimiserSettings
from informer.nn.training import ROUNDS, train_network
from informer.nn.windows import Batch, Predict, Samples, Windows
from informer.progress import Tracker

VALIDATION_SAMPLES = 3072  # scored after each round
JOINT_SAMPLES_IN_A_BATCH = 32
REFIT_DIVISOR = 10  # a refit takes this many times fewer steps, at a rate as many times lower


class NeuralMethod(TorchMethod):
    abilities = Abilities(future_inputs=True, other_columns=True, gpu=True)
    joint: ClassVar[bool]  # whether a sample holds all series, or one
    settings: NetworkSettings
    train_settings: OptimiserSettings
    network: Informer

    @abstractmethod
    def loss(self, error: Tensor) -> Tensor:
        """Of errors (samples, series, pred_len)."""

    def network_predictor(self, windows: Windows) -> Predict:
        """A forecast function that is sure to pass through the network."""
        return self.predictor(windows)

    def fit(self, panel: Panel, split: Split) -> None:
        windows = Windows(panel, self.device)
        validation = self.samples(windows, split.validation)
        size = JOINT_SAMPLES_IN_A_BATCH if self.joint else SERIES_IN_A_BATCH
        batches = validation.batches(VALIDATION_SAMPLES, size)
        score = self.validation_score(validation, batches)
        samples = self.samples(windows, split.train)
        self._train(samples, score, self.train_settings, self.tracker)

    def validation_score(self, samples: Samples, batches: list[Batch]) -> Callable[[], float]:
        """What chooses the best round: the mean squared error."""
        predict = self.predictor(samples.windows)
        count = sum(samples.mask(batch).sum() for batch in batches)
        return lambda: float(
            sum(samples.error(predict, batch).square().sum() for batch in batches) / count
        )

    def refit(self, panel: Panel, split: Split) -> None:
        """Goes on from the present weights, briefly and gently."""
        train = self.train_settings
        samples = self.samples(Windows(panel, self.device), split.seen)
        steps_in_epochs = train.epochs * len(samples) // train.batch_size
        steps = min(train.max_steps or len(samples), steps_in_epochs)
        brief = train.changed(
            max_steps=max(1, steps // REFIT_DIVISOR),
            learning_rate=train.learning_rate / REFIT_DIVISOR,
            schedule="cosine",
            patience=ROUNDS,  # no rows are left to score on, so every round is kept
        )
        self._train(samples, lambda: 0.0, brief, Tracker("Catching up with the newest rows"))

    def _train(
        self,
        samples: Samples,
        score: Callable[[], float],
        train: OptimiserSettings,
        tracker: Tracker,
    ) -> None:
        with self.seeded():
            train_network(self.network, self.objective(samples), samples, score, train, tracker)

    def objective(self, samples: Samples) -> Callable[[Batch], Tensor]:
        predict = self.predictor(samples.windows)
        return lambda batch: self.loss(samples.error(predict, batch))

    def samples(self, windows: Windows, part: Part) -> Samples:
        return Samples(windows, part, self.shape, self.joint)

    def attention(self, panel: Panel, origins: Rows) -> dict[str, Values]:
        windows = Windows(panel, self.device)
        with recorded_attention(self.network) as maps:
            self.in_batches(self.network_predictor(windows), windows, origins)
        return {name: torch.cat(parts).cpu().numpy() for name, parts in maps.items() if parts}
