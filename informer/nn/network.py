"""The Informer network (Zhou et al., 2021), shared by two methods. Tensors are (batch, time, width)."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from informer.nn.attention import Attention
from informer.nn.ops import Linear, dropout, neighbours
from informer.nn.settings import NetworkSettings

CALENDAR_TABLES = (13, 32, 7, 24, 4)  # month, day, weekday, hour, quarter of an hour


def sinusoids(length: int, width: int, device: torch.device | None = None) -> Tensor:
    rates = 10_000 ** (-torch.arange(0, width, 2, device=device) / width)
    angles = torch.arange(length, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


class Embedding(nn.Module):
    """Values through a width-3 circular convolution, plus position, plus calendar."""

    def __init__(self, model: NetworkSettings, n_values: int, n_marks: int) -> None:
        super().__init__()
        self.model = model
        self.values = Linear(3 * n_values, model.d_model)
        nn.init.kaiming_normal_(self.values.weight)
        if model.embed == "timeF":
            self.calendar = Linear(n_marks, model.d_model)
        else:
            self.tables = nn.ParameterList(
                nn.Parameter(sinusoids(size, model.d_model), requires_grad=False)
                if model.embed == "fixed"
                else nn.Parameter(torch.randn(size, model.d_model))
                for size in CALENDAR_TABLES[:n_marks]
            )

    def forward(self, values: Tensor, marks: Tensor) -> Tensor:
        x = self.values(neighbours(values))
        if self.model.embed == "timeF":
            x = x + self.calendar(marks)
        else:
            for table, mark in zip(self.tables, marks.long().unbind(-1), strict=True):
                x = x + F.embedding(mark, table).to(x.dtype)
        x = x + sinusoids(x.shape[1], x.shape[2], x.device).to(x.dtype)
        return dropout(x, self.model.dropout, self.training)


class Layer(nn.Module):
    """An encoder layer or, with causal self-attention and cross-attention, a decoder layer."""

    def __init__(self, model: NetworkSettings, *, decoder: bool) -> None:
        super().__init__()
        self.model = model
        self.attention = Attention(model, causal=decoder)
        self.cross = Attention(model, cross=True) if decoder else None
        self.up, self.down = Linear(model.d_model, model.d_ff), Linear(model.d_ff, model.d_model)
        self.norms = nn.ModuleList(nn.LayerNorm(model.d_model) for _ in range(3 if decoder else 2))

    def forward(self, x: Tensor, memory: Tensor | None = None, keep: int | None = None) -> Tensor:
        x = self._residual(x, self.norms[0], partial(self.attention, keep=keep))
        if self.cross:
            x = self._residual(x, self.norms[1], partial(self.cross, memory=memory))
        return self._residual(x, self.norms[-1], self._feed_forward)

    def _residual(self, x: Tensor, norm: nn.Module, block: Callable[[Tensor], Tensor]) -> Tensor:
        update = block(norm(x) if self.model.pre_norm else x)
        x = x[:, -update.shape[1] :] + dropout(update, self.model.dropout, self.training)
        return x if self.model.pre_norm else norm(x)

    def _feed_forward(self, x: Tensor) -> Tensor:
        activation = F.gelu if self.model.activation == "gelu" else F.relu
        out: Tensor = self.down(dropout(activation(self.up(x)), self.model.dropout, self.training))
        return out


class Distil(nn.Module):
    """Halves the sequence between encoder layers: convolution, BatchNorm, ELU, max-pool."""

    def __init__(self, d_model: int) -> None:
        super().__init__()
        self.conv = Linear(3 * d_model, d_model)
        self.norm = nn.BatchNorm2d(d_model)

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[1] == 1:
            return x
        image = self.conv(neighbours(x))[:, :, None].permute(0, 3, 1, 2)  # a view, channels last
        # ELU rises everywhere, so pooling first gives the same result for half the work.
        pooled = F.max_pool2d(self.norm(image), (3, 1), (2, 1), (1, 0))
        return F.elu(pooled.permute(0, 2, 3, 1)[:, :, 0])


def encoder(model: NetworkSettings, depth: int) -> nn.Sequential:
    blocks: list[nn.Module] = [Layer(model, decoder=False)]
    for _ in range(depth - 1):
        if model.distil:
            blocks.append(Distil(model.d_model))
        blocks.append(Layer(model, decoder=False))
    return nn.Sequential(*blocks, nn.LayerNorm(model.d_model))


class Informer(nn.Module):
    def __init__(self, model: NetworkSettings, n_in: int, n_out: int, n_marks: int) -> None:
        super().__init__()
        self.embed_past = Embedding(model, n_in, n_marks)
        self.embed_future = Embedding(model, n_in, n_marks)
        self.encoders = nn.ModuleList(encoder(model, depth) for depth in model.e_layers)
        self.decoder = nn.ModuleList(Layer(model, decoder=True) for _ in range(model.d_layers))
        self.norm = nn.LayerNorm(model.d_model)
        self.head = Linear(model.d_model, n_out)

    def forward(
        self, x_enc: Tensor, marks_enc: Tensor, x_dec: Tensor, marks_dec: Tensor, keep: int
    ) -> Tensor:
        """Decodes, in one pass, the last `keep` positions of `x_dec`."""
        past = self.embed_past(x_enc, marks_enc)
        stack = [
            encode(past[:, -max(1, past.shape[1] >> i) :]) for i, encode in enumerate(self.encoders)
        ]
        memory = torch.cat(stack, 1) if len(stack) > 1 else stack[0]
        x = self.embed_future(x_dec, marks_dec)
        for layer in self.decoder:  # nothing reads the last layer's start token, so it is skipped
            x = layer(x, memory, keep if layer is self.decoder[-1] else None)
        out: Tensor = self.head(self.norm(x))
        return out


@contextmanager
def recorded_attention(model: nn.Module) -> Iterator[dict[str, list[Tensor]]]:
    """Collects each layer's attention maps, (batch, heads, queries, keys), while it is open."""
    layers = {name: layer for name, layer in model.named_modules() if isinstance(layer, Attention)}
    maps: dict[str, list[Tensor]] = {name: [] for name in layers}
    for name, layer in layers.items():
        layer.maps = maps[name]
    try:
        yield maps
    finally:
        for layer in layers.values():
            layer.maps = None
