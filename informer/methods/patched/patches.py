"""How a series' steps become the network's tokens, and its output steps again."""

import math
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from informer.features import Shape

PAST_TOKENS = 12  # given the whole look-back, the network learns the training rows by heart
MOST_FUTURE_TOKENS = 24
LOOKBACK_PER_CONTEXT = 7  # the network reads about a seventh of the look-back
HORIZONS_OF_CONTEXT = 2  # or this many horizons, if that is less


@dataclass(frozen=True)
class Patches:
    """A window, counted in tokens."""

    length: int  # steps in a token
    n_past: int  # read by the encoder
    n_start: int  # of those, the latest start the decoder
    n_future: int
    pred_len: int

    @classmethod
    def of(cls, shape: Shape) -> Self:
        length = _patch_length(shape)
        n_past = min(PAST_TOKENS, shape.seq_len // length)
        n_start = min(n_past, math.ceil(shape.label_len / length))
        return cls(length, n_past, n_start, math.ceil(shape.pred_len / length), shape.pred_len)

    @property
    def past_steps(self) -> int:
        return self.n_past * self.length

    def offsets(self, device: torch.device) -> Tensor:
        """The first step of each token, counted from the origin."""
        return torch.arange(-self.n_past, self.n_future, device=device) * self.length

    def to_tokens(self, steps: Tensor) -> Tensor:
        """(samples, features, past_steps + pred_len) to (samples, tokens, features * length)."""
        whole = F.pad(steps, (0, self.n_future * self.length - self.pred_len))
        pattern = "sample feature (token step) -> sample token (feature step)"
        return rearrange(whole, pattern, step=self.length)

    def to_steps(self, tokens: Tensor) -> Tensor:
        """(samples, n_future, outputs * length) to (samples, outputs, pred_len)."""
        pattern = "sample token (output step) -> sample output (token step)"
        return rearrange(tokens, pattern, step=self.length)[..., : self.pred_len]


def _patch_length(shape: Shape) -> int:
    """The shortest that keeps the tokens few, or a little more to be in step with the season."""
    context = min(shape.seq_len / LOOKBACK_PER_CONTEXT, HORIZONS_OF_CONTEXT * shape.pred_len)
    shortest = max(math.ceil(context / PAST_TOKENS), math.ceil(shape.pred_len / MOST_FUTURE_TOKENS))
    in_step = (
        length
        for length in range(shortest, 2 * shortest)
        if shape.season % length == 0 or length % shape.season == 0
    )
    return min(next(in_step, shortest), shape.seq_len)
