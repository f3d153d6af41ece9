"""Muon (Jordan et al., 2024): momentum that is made orthogonal before it is added to a matrix.

A small network learns in about half of Adam's steps. PyTorch's own Muon takes one matrix at a time,
in bfloat16, which many processors lack, and with a rate that a CUDA graph cannot change.
"""

import torch
from torch import Tensor

MOMENTUM, WEIGHT_DECAY = 0.9, 0.2
UPDATE_SIZE = 0.4  # the root mean square of an update, over the rate; Adam's is about 0.2
# Newton-Schulz rounds, and the published coefficients that take all singular values near to one.
ROUNDS, COEFFICIENTS = 5, (3.4445, -4.7750, 2.0315)


class Muon:
    def __init__(self, matrices: list[Tensor], rate: Tensor) -> None:
        self.matrices, self.rate = matrices, rate
        # All are laid on their long side and padded with zeros, to be worked on as one batch.
        height = max(min(matrix.shape) for matrix in matrices)
        width = max(max(matrix.shape) for matrix in matrices)
        self.momentum = matrices[0].new_zeros(len(matrices), height, width)

    @torch.no_grad()
    def step(self) -> None:
        gradients = torch.zeros_like(self.momentum)
        for matrix, padded in zip(self.matrices, gradients, strict=True):
            if matrix.grad is not None:
                _part_for(matrix, padded).copy_(matrix.grad)
                matrix.grad = None
        self.momentum.lerp_(gradients, 1 - MOMENTUM)
        updates = self.rate * _orthogonal(gradients.lerp_(self.momentum, MOMENTUM))
        kept_share = 1 - WEIGHT_DECAY * self.rate
        for matrix, update in zip(self.matrices, updates, strict=True):
            size = UPDATE_SIZE * max(matrix.shape) ** 0.5
            matrix.mul_(kept_share).sub_(_part_for(matrix, update), alpha=size)


def _part_for(matrix: Tensor, padded: Tensor) -> Tensor:
    """The view of `padded` that has the matrix's shape."""
    rows, columns = matrix.shape
    return (padded if rows <= columns else padded.T)[:rows, :columns]


def _orthogonal(matrices: Tensor) -> Tensor:
    a, b, c = COEFFICIENTS
    x: Tensor = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(ROUNDS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
