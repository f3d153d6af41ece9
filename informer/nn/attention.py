"""ProbSparse and full attention. Queries, keys and values are (batch, heads, time, width)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from informer.nn.ops import Linear, dropout, linear
from informer.nn.settings import NetworkSettings


def sample_keys(length: int, count: int, training: bool, device: torch.device) -> Tensor:
    """The keys that score the queries: random in training, evenly spread when forecasting."""
    if training:
        return torch.randint(length, (count,), device=device)
    return (2 * torch.arange(count, device=device) + 1) * length // (2 * count)


@torch.no_grad()
def active_queries(q: Tensor, k: Tensor, factor: int, training: bool) -> Tensor:
    """The positions (batch, heads, u) of the queries whose attention is furthest from uniform.

    One key sample serves all queries. The authors draw one for each, which estimates the same
    score but copies a tensor of (batch, heads, time, u, width).
    """
    length = k.shape[2]
    count = max(1, min(length, factor * math.ceil(math.log(length))))
    products = k[:, :, sample_keys(length, count, training, k.device)] @ q.mT
    score = products.amax(2).float() - products.sum(2).float() / length
    return score.topk(count, sorted=False).indices


def attention_weights(q: Tensor, k: Tensor, positions: Tensor | None) -> Tensor:
    """Softmax over the keys; with `positions`, over those up to each query's own."""
    scores: Tensor = (q * q.shape[-1] ** -0.5) @ k.mT
    if positions is not None:
        later = torch.arange(k.shape[2], device=k.device) > positions[..., None]
        scores = scores.masked_fill(later, -math.inf)
    return scores.softmax(-1)


class Attention(nn.Module):
    """Multi-head attention of a sequence to itself or, given `memory`, to the encoder's output."""

    def __init__(
        self, model: NetworkSettings, *, causal: bool = False, cross: bool = False
    ) -> None:
        super().__init__()
        self.model, self.causal = model, causal
        self.sparse = model.attn == "prob" and not cross
        self.mix = model.mix and causal
        self.qkv = Linear(model.d_model, 3 * model.d_model)
        self.out = Linear(model.d_model, model.d_model)
        self.maps: list[Tensor] | None = None  # set to a list to receive attention maps

    def forward(self, x: Tensor, memory: Tensor | None = None, keep: int | None = None) -> Tensor:
        """(batch, time, d_model) in; the last `keep` steps of the same out."""
        batch, length, d_model = x.shape
        keep = keep or length
        weight: Tensor = self.qkv.weight
        bias: Tensor = self.qkv.bias
        if memory is not None:
            (q,) = self._heads(x, weight[:d_model], bias[:d_model], 1)
            k, v = self._heads(memory, weight[d_model:], bias[d_model:], 2)
        else:
            # Under `mix`, the steps that are kept come from the last heads alone.
            n_heads = self.model.n_heads
            unused_heads = (length - keep) * n_heads // length
            if unused_heads and self.mix and self.maps is None:
                weight = weight.view(3, n_heads, -1, d_model)[:, unused_heads:].flatten(0, 2)
                bias = bias.view(3, n_heads, -1)[:, unused_heads:].flatten()
            q, k, v = self._heads(x, weight, bias, 3)
        heads = self._sparse(q, k, v) if self.sparse else self._full(q, k, v)
        # `mix` reads (heads, time, width) straight as (time, d_model), as the authors' code does.
        flat = (heads if self.mix else heads.transpose(1, 2)).flatten(1)
        kept = flat if keep == length else flat[:, -keep * d_model :].contiguous()
        out: Tensor = self.out(kept.view(batch, keep, d_model))
        return out

    def _heads(self, x: Tensor, weight: Tensor, bias: Tensor, parts: int) -> list[Tensor]:
        width = self.model.d_model // self.model.n_heads
        projected = linear(x, weight, bias).unflatten(-1, (parts, -1, width))
        return [part.transpose(1, 2) for part in projected.unbind(2)]

    def _full(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        rate = self.model.dropout if self.training else 0.0
        if self.maps is None and (rate == 0 or q.is_cuda):  # the CPU's fused kernel has no dropout
            return F.scaled_dot_product_attention(q, k, v, dropout_p=rate, is_causal=self.causal)
        positions = torch.arange(q.shape[2], device=q.device) if self.causal else None
        weights = attention_weights(q, k, positions)
        if self.maps is not None:
            self.maps.append(weights)
        return dropout(weights, rate, self.training) @ v

    def _sparse(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        active = active_queries(q, k, self.model.factor, self.training)
        rows = active[..., None].expand(-1, -1, -1, q.shape[-1])
        weights = attention_weights(q.gather(2, rows), k, active if self.causal else None)
        if self.maps is not None:
            length = k.shape[2]
            lazy = self._lazy(torch.eye(length, device=k.device).expand(*k.shape[:3], length))
            self.maps.append(lazy.scatter(2, active[..., None].expand_as(weights), weights))
        return self._lazy(v).scatter(2, rows, weights @ v)

    def _lazy(self, v: Tensor) -> Tensor:
        """What a query that is not active receives."""
        if not self.causal:
            return v.mean(2, keepdim=True).expand_as(v)
        total = v.transpose(1, 2).cumsum(1).transpose(1, 2)  # along the order in memory
        if self.model.pre_norm:  # nothing normalises the sum here, so it would grow with position
            total = total / torch.arange(1, v.shape[2] + 1, device=v.device)[:, None]
        return total.to(v.dtype)
