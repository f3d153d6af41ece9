"""Two building blocks that do what PyTorch's own do, faster on a CPU."""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MASK_SHIFTS = 1 << 16


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`. In float32 on a CPU it runs as a 1x1 convolution.

    That takes it from MKL to oneDNN, which also uses the widest instructions on AMD processors.
    """
    small = x.numel() * len(weight) < 1 << 22
    if small or x.device.type != "cpu" or torch.is_autocast_enabled("cpu"):
        return F.linear(x, weight, bias)
    image = x.reshape(1, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    out = F.conv2d(image, weight[:, :, None, None], bias)
    return out.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def neighbours(x: Tensor) -> Tensor:
    """(batch, time, width) to (batch, time, 3 * width): a linear layer on it is a circular conv."""
    return torch.cat([x.roll(1, 1), x, x.roll(-1, 1)], -1)


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """`F.dropout`. On a CPU the mask is a random slice of one long mask.

    Drawing a fresh random number for every element costs more than the matrix products around it.
    """
    if rate == 0 or not training or x.device.type != "cpu":
        return F.dropout(x, rate, training)
    shift = int(torch.randint(MASK_SHIFTS, ()))
    mask = _long_mask(x.numel(), rate, x.dtype)
    return x * mask[shift : shift + x.numel()].view(x.shape)


@lru_cache(maxsize=32)
def _long_mask(size: int, rate: float, dtype: torch.dtype) -> Tensor:
    draws = torch.rand(size + MASK_SHIFTS, generator=torch.Generator().manual_seed(size))
    return (draws >= rate).to(dtype) / (1 - rate)
