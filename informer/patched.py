"""The `default` preset: a linear path reads the whole look-back, and an Informer corrects it.

The network sees one series at a time, standardised by its own recent mean and spread, in patches.
It reads only the latest patches: given the whole look-back, it learns the training rows by heart.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from informer.linear import LinearPath, lead_bands
from informer.method import Predict, Session, Shape
from informer.network import Informer
from informer.settings import Settings
from informer.split import Part, Split
from informer.trained import Trained
from informer.windows import Batch, Windows

PAST_TOKENS, MOST_FUTURE_TOKENS = 12, 24


def patch_length(shape: Shape) -> int:
    """About a seventh of the look-back in all, more for a far horizon, and in step with the season."""
    least = max(
        math.ceil(min(shape.seq_len / 7, 2 * shape.pred_len) / PAST_TOKENS),
        math.ceil(shape.pred_len / MOST_FUTURE_TOKENS),
    )
    in_step = (n for n in range(least, 2 * least) if shape.season % n == 0 or n % shape.season == 0)
    return min(next(in_step, least), shape.seq_len)


class PatchInformer(Trained):
    joint = False
    trust: Tensor  # (pred_len,): the share of the network's correction that is used

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.patch = patch_length(shape)
        self.linear = LinearPath(shape)
        n_marks = 3 if settings.model.embed == "timeF" else shape.n_marks
        self.network = Informer(
            settings.model, (2 + shape.n_known) * self.patch, self.patch, n_marks
        )
        torch.nn.init.zeros_(self.network.head.weight)  # training starts from the linear forecast
        torch.nn.init.zeros_(self.network.head.bias)
        self.register_buffer(
            "trust", torch.full([shape.pred_len], float(settings.model.paths != "linear"))
        )

    def loss(self, error: Tensor) -> Tensor:
        """Absolute error, in time and in frequency. Neighbouring errors are alike; frequencies are not."""
        spectrum: Tensor = torch.fft.rfft(error, norm="ortho")
        return error.abs().mean() + spectrum.abs().mean()

    def fit(self, windows: Windows, split: Split, session: Session) -> None:
        paths = self.settings.model.paths
        if paths == "network":
            recent = self.linear.own.weight[:, -PAST_TOKENS * self.patch :]
            recent.fill_(1 / recent.shape[1])  # the recent mean, and nothing else
        else:
            self.linear.fit(windows, split)
        if paths != "linear":
            super().fit(windows, split, session)
        if paths == "both":
            self._weigh_network(windows, split.validation)

    def finish(self, windows: Windows, split: Split) -> None:
        if self.settings.model.paths != "network":
            self.linear.solve(windows, split.seen)
        if self.trust.any():
            super().finish(windows, split)

    @torch.no_grad()
    def _weigh_network(self, windows: Windows, validation: Part) -> None:
        """Scales the correction to what validation rows bear out, overall and for each band of lead times."""
        samples, errors = self._samples(windows, validation), []
        for trust in (0, 1):
            self.trust.fill_(trust)
            predict = self.on(windows)
            errors.append(
                torch.cat(
                    [
                        samples.error(predict, batch)
                        for batch in samples.batches(2 * self.VALIDATION_SAMPLES, 512)
                    ]
                )
            )
        change, bands = errors[0] - errors[1], lead_bands(self.shape.pred_len).to(windows.device)
        useful, size = (errors[0] * change).sum((0, 1)), change.square().sum((0, 1)) + 1e-12
        by_band = bands @ ((useful @ bands) / (size @ bands)).clamp(0, 1)
        overall, evidence = (useful.sum() / size.sum()).clamp(0, 1), samples.independent
        self.trust.copy_((by_band + overall) / 2 * evidence / (evidence + 10))

    def on(self, windows: Windows) -> Predict:
        shape, patch, used = self.shape, self.patch, bool(self.trust.any())
        linear, marks = self.linear.on(windows), self._marks(windows)
        n_past = min(PAST_TOKENS, shape.seq_len // patch)
        n_future = math.ceil(shape.pred_len / patch)
        recent, first = n_past * patch, max(0, n_past - math.ceil(shape.label_len / patch))
        offsets = torch.arange(-n_past, n_future, device=windows.device) * patch

        def predict(batch: Batch) -> Tensor:
            seasonal = batch.take(windows.seasonal, -recent, shape.pred_len)
            with torch.autocast(windows.device.type, enabled=False):
                anomaly = linear(batch)
            forecast = seasonal[..., recent:] + anomaly
            if not used:
                return forecast
            past = batch.take(windows.anomaly, -recent, 0)
            level = past.mean(-1, keepdim=True)
            spread = (past - level).square().mean(-1, keepdim=True).sqrt()
            # The linear forecast stands where the paper's decoder has zeros.
            rows = [
                ((torch.cat([past, anomaly], -1) - level) / (spread + 1e-3))[:, :, None],
                (seasonal - seasonal[..., :recent].mean(-1, keepdim=True))[:, :, None],
            ]
            if shape.n_known:
                known = batch.take_all(windows.values[-shape.n_known :], -recent, shape.pred_len)
                rows.append(known[:, None].expand(-1, past.shape[1], -1, -1))
            steps = F.pad(
                torch.cat(rows, 2).flatten(0, 1).clamp(-8, 8),
                (0, n_future * patch - shape.pred_len),
            )
            tokens = steps.unflatten(-1, (-1, patch)).transpose(1, 2).flatten(2)
            when = (
                marks.T[batch.origins[:, None] + offsets][:, None]
                .expand(-1, past.shape[1], -1, -1)
                .flatten(0, 1)
            )
            if self.settings.model.embed == "timeF":
                when = torch.cat(
                    [when, (spread + 0.01).log().view(-1, 1, 1).expand(-1, len(offsets), 1)], -1
                )
            correction: Tensor = self.network(
                tokens[:, :n_past], when[:, :n_past], tokens[:, first:], when[:, first:], n_future
            )
            return (
                forecast
                + self.trust
                * spread
                * correction.flatten(1)[:, : shape.pred_len].view_as(forecast).float()
            )

        return predict

    def _marks(self, windows: Windows) -> Tensor:
        """The phase of the season. Finer calendar marks would let the network recognise single days."""
        if self.settings.model.embed != "timeF":
            return super()._marks(windows)
        count = torch.from_numpy(windows.table.schema.clock.count(windows.table.times))
        angle = 2 * math.pi * (count % self.shape.season) / self.shape.season
        return torch.stack([angle.sin(), angle.cos()]).to(windows.device)
