"""What both presets do around their network: train it, score it, and let it catch up."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from informer.method import Method, Session
from informer.network import Informer
from informer.split import Part, Split
from informer.training import ROUNDS, train_network
from informer.windows import Batch, Samples, Windows


class Trained(Method):
    network: Informer
    joint: bool  # whether a sample holds all series, or one
    VALIDATION_SAMPLES = 3072  # scored after each round

    def loss(self, error: Tensor) -> Tensor:
        raise NotImplementedError

    def fit(self, windows: Windows, split: Split, session: Session) -> None:
        validation, predict = self._samples(windows, split.validation), self.on(windows)
        batches = validation.batches(self.VALIDATION_SAMPLES, 32 if self.joint else 512)

        def score() -> float:
            squares = sum(validation.error(predict, batch).square().sum() for batch in batches)
            return float(squares / sum(validation.mask(batch).sum() for batch in batches))

        samples = self._samples(windows, split.train)
        train_network(
            self.network, self.objective(samples), samples, score, self.settings.train, session
        )

    def finish(self, windows: Windows, split: Split) -> None:
        """A tenth as many steps again, at a tenth of the rate, on all rows seen so far."""
        train, samples = self.settings.train, self._samples(windows, split.seen)
        steps = min(
            train.max_steps or len(samples), train.epochs * len(samples) // train.batch_size
        )
        brief = replace(
            train,
            max_steps=max(1, steps // 10),
            learning_rate=train.learning_rate / 10,
            schedule="cosine",
            patience=ROUNDS,  # no rows are left to score on, so every round is kept
        )
        session = Session("Catching up with the validation rows")
        train_network(self.network, self.objective(samples), samples, lambda: 0.0, brief, session)

    def objective(self, samples: Samples) -> Callable[[Batch], Tensor]:
        predict = self.on(samples.windows)
        return lambda batch: self.loss(samples.error(predict, batch))

    def _samples(self, windows: Windows, part: Part) -> Samples:
        return Samples(windows, part, self.shape.seq_len, self.shape.pred_len, self.joint)

    def _marks(self, windows: Windows) -> Tensor:
        """(marks, rows)."""
        marks = windows.table.schema.clock.marks(windows.table.times, self.settings.model.embed)
        return torch.from_numpy(marks.T.copy()).to(windows.device)
