"""The two ways in which the Informer network is put to work."""

import math
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from informer.linear import LinearPath
from informer.method import Method, Predict, Session, Shape
from informer.network import Informer
from informer.settings import Settings
from informer.split import Part, Split
from informer.training import train_network
from informer.windows import Batch, Samples, Windows


class Trained(Method):
    """A method with a network, which is trained by gradient descent."""

    network: Informer
    joint: bool  # whether a sample holds all series, or one
    validation_windows: int  # scored after each round

    def loss(self, error: Tensor) -> Tensor:
        raise NotImplementedError

    def fit(self, windows: Windows, split: Split, session: Session) -> None:
        validation, predict = self._samples(windows, split.validation), self.on(windows)
        batches = validation.batches(self.validation_windows, 64 if self.joint else 512)

        def score() -> float:
            squares = sum(_error(predict, validation, batch).square().sum() for batch in batches)
            return float(squares / sum(validation.mask(batch).sum() for batch in batches))

        samples = self._samples(windows, split.train)
        loss = lambda batch: self.loss(_error(predict, samples, batch))  # noqa: E731
        train_network(self.network, loss, samples, score, self.settings.train, session)

    def finish(self, windows: Windows, split: Split) -> None:
        """A tenth as many steps again, at a tenth of the rate, on all rows seen so far."""
        train, samples = self.settings.train, self._samples(windows, split.seen)
        steps = min(train.max_steps or len(samples), train.epochs * len(samples) // train.batch_size)
        brief = replace(
            train, max_steps=max(1, steps // 10), learning_rate=train.learning_rate / 10, schedule="cosine"
        )
        predict = self.on(windows)
        loss = lambda batch: self.loss(_error(predict, samples, batch))  # noqa: E731
        train_network(self.network, loss, samples, lambda: 0.0, replace(brief, patience=99), Session())

    def _samples(self, windows: Windows, part: Part) -> Samples:
        return Samples(windows, part, self.shape.seq_len, self.shape.pred_len, self.joint)

    def _marks(self, windows: Windows) -> Tensor:
        marks = windows.table.schema.clock.marks(windows.table.times, self.settings.model.embed)
        return torch.from_numpy(marks.T.copy()).to(windows.device)


def _error(predict: Predict, samples: Samples, batch: Batch) -> Tensor:
    actual = batch.take(samples.windows.values, 0, samples.pred_len)
    return (predict(batch) - actual) * samples.mask(batch)


class PaperInformer(Trained):
    """Informer as published: a token is one step of all columns."""

    joint, validation_windows = True, 3000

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


class PatchInformer(Trained):
    """The `default` preset: a token is a patch of one series, and the network corrects a linear path."""

    joint, validation_windows = False, 3072
    TOKENS = 28
    trust: Tensor

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.patch = math.ceil(shape.seq_len / self.TOKENS)
        self.linear = LinearPath(shape)
        n_marks = 5 if settings.model.embed == "timeF" else shape.n_marks
        self.network = Informer(settings.model, (2 + shape.n_known) * self.patch, self.patch, n_marks)
        torch.nn.init.zeros_(self.network.head.weight)
        torch.nn.init.zeros_(self.network.head.bias)
        self.register_buffer("trust", torch.ones(shape.pred_len))

    def loss(self, error: Tensor) -> Tensor:
        return torch.fft.rfft(error, norm="ortho").abs().mean()

    def fit(self, windows: Windows, split: Split, session: Session) -> None:
        paths = self.settings.model.paths
        if paths == "network":
            self.linear.own.fill_(1 / self.shape.seq_len)
        else:
            self.linear.fit(windows, split)
        if paths != "linear":
            super().fit(windows, split, session)
        if paths != "network":
            self._weigh_network(windows, split.validation)

    def finish(self, windows: Windows, split: Split) -> None:
        if self.settings.model.paths != "network":
            self.linear.solve(windows, split.seen)
        if self.trust.any():
            super().finish(windows, split)

    @torch.no_grad()
    def _weigh_network(self, windows: Windows, validation: Part) -> None:
        """Scales the network's correction to what validation rows bear out, between none and all."""
        samples, both = self._samples(windows, validation), self.on(windows)
        self.trust.zero_()
        if self.settings.model.paths == "linear":
            return
        batches = samples.batches(2 * self.validation_windows, 512)
        alone = torch.cat([_error(self.on(windows), samples, batch) for batch in batches])
        self.trust.fill_(1)
        change = alone - torch.cat([_error(both, samples, batch) for batch in batches])
        self.trust.fill_(((alone * change).sum() / (change.square().sum() + 1e-12)).clamp(0, 1))

    def on(self, windows: Windows) -> Predict:
        shape, patch = self.shape, self.patch
        linear, marks = self.linear.on(windows), self._marks(windows)
        n_past, n_future = math.ceil(shape.seq_len / patch), math.ceil(shape.pred_len / patch)
        padding = (n_past * patch - shape.seq_len, n_future * patch - shape.pred_len)
        first = n_past - math.ceil(shape.label_len / patch)
        offsets = (torch.arange(-n_past, n_future, device=windows.device) * patch).clamp(-shape.seq_len)
        used = bool(self.trust.any())

        def predict(batch: Batch) -> Tensor:
            seasonal = batch.take(windows.seasonal, -shape.seq_len, shape.pred_len)
            with torch.autocast(windows.device.type, enabled=False):
                anomaly = linear(batch)
            forecast = seasonal[..., shape.seq_len :] + anomaly
            if not used:
                return forecast
            past = batch.take(windows.anomaly, -shape.seq_len, 0)
            level = past.mean(-1, keepdim=True)
            spread = (past - level).square().mean(-1, keepdim=True).sqrt()
            scale = spread + 1e-3
            rows = [
                ((torch.cat([past, anomaly], -1) - level) / scale)[:, :, None],
                (seasonal - seasonal[..., : shape.seq_len].mean(-1, keepdim=True))[:, :, None],
            ]
            if shape.n_known:
                known = batch.take_all(windows.values[-shape.n_known :], -shape.seq_len, shape.pred_len)
                rows.append(known[:, None].expand(-1, batch.columns.shape[1], -1, -1))
            steps = F.pad(torch.cat(rows, 2).flatten(0, 1).clamp(-8, 8), padding)
            tokens = steps.unflatten(-1, (-1, patch)).transpose(1, 2).flatten(2)
            when = marks.T[batch.origins[:, None] + offsets].repeat_interleave(past.shape[1], 0)
            if self.settings.model.embed == "timeF":
                when = torch.cat([when, scale.log().view(-1, 1, 1).expand(-1, len(offsets), 1)], -1)
            correction = self.network(
                tokens[:, :n_past], when[:, :n_past], tokens[:, first:], when[:, first:], n_future
            )
            correction = correction.flatten(1)[:, : shape.pred_len].view_as(forecast)
            return forecast + self.trust * spread * correction.float()

        return predict

    def _marks(self, windows: Windows) -> Tensor:
        """Phases of the season and of the short cycle. Days of the year would be learned by heart."""
        if self.settings.model.embed != "timeF":
            return super()._marks(windows)
        count = torch.from_numpy(windows.table.schema.clock.count(windows.table.times))
        periods = torch.tensor([self.shape.season, windows.scaler.cycles[0]])[:, None]
        angles = 2 * math.pi * (count % periods) / periods
        return torch.cat([angles.sin(), angles.cos()]).to(windows.device)
