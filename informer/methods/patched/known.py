"""The linear path's second map: from known-future inputs to the targets, at the same step.

An input acts through its surprise: its value, less what its own past foretold. The foreseeable
part is in the target's history already.
"""

import torch
import torch.nn.functional as F
from einops import einsum
from torch import Tensor, nn

from informer.features import Shape
from informer.methods.patched.residuals import Residuals
from informer.nn.ops import linear
from informer.nn.windows import Batch, Predict, Windows

PENALTIES = (0.001, 0.03, 0.3, 3.0)  # as shares of each input's own sum of squares
# A mild penalty wins a near tie, as for a holiday that the validation rows never show.
MILD_PENALTY, HEAD_START = PENALTIES.index(0.03), 0.02


class KnownInputs(nn.Module):
    weight: Tensor  # (targets, inputs)
    shares: Tensor  # (penalties, targets): one for the penalty that validation chose

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("weight", torch.zeros(shape.n_targets, shape.n_known))
        self.register_buffer("shares", torch.zeros(len(PENALTIES), shape.n_targets))

    def predictor(self, windows: Windows, history_map: Tensor) -> Predict:
        def predict(batch: Batch) -> Tensor:
            return self.weight[batch.columns] @ self._surprises(windows, batch, history_map)

        return predict

    def _surprises(self, windows: Windows, batch: Batch, history_map: Tensor) -> Tensor:
        """(windows, inputs, pred_len)."""
        seq_len, pred_len = self.shape.seq_len, self.shape.pred_len
        inputs = batch.take_all(windows.anomaly[-self.shape.n_known :], -seq_len, pred_len)
        return inputs[..., seq_len:] - linear(inputs[..., :seq_len], history_map)

    def solve(self, train: Residuals, validation: Residuals | None, history_map: Tensor) -> None:
        """Without `validation`, each target keeps its penalty."""
        moments = self._moments(train, history_map)
        gram, cross = moments[:, :-1, :-1], moments[:, :-1, -1]
        floor = 1e-6 * gram.amax((1, 2))[:, None] + 1e-9  # for an input that never moves
        scale = torch.diag_embed(gram.diagonal(dim1=1, dim2=2) + floor)
        solved = [torch.linalg.solve(gram + penalty * scale, cross) for penalty in PENALTIES]
        weights = torch.stack(solved)  # (penalties, targets, inputs)
        if validation:
            # An error is the residual less the weighted surprises, so its square follows from
            # their products.
            terms = F.pad(-weights, (0, 1), value=1)
            products = self._moments(validation, history_map)
            pattern = "penalty target i, target i j, penalty target j -> penalty target"
            errors = einsum(terms, products, terms, pattern)
            errors[MILD_PENALTY] *= 1 - HEAD_START
            self.shares.copy_(F.one_hot(errors.argmin(0), len(PENALTIES)).T)
        self.weight.copy_((self.shares[..., None] * weights).sum(0))

    def _moments(self, residuals: Residuals, history_map: Tensor) -> Tensor:
        """(targets, inputs + 1, inputs + 1): products among the surprises and the residual."""
        total = torch.zeros(())
        for batch, residual, mask in residuals:
            surprises = self._surprises(residuals.windows, batch, history_map)
            for_each_target = surprises[:, None] * mask[:, :, None]
            terms = torch.cat([for_each_target, residual[:, :, None]], 2)
            pattern = "window target i lead, window target j lead -> target i j"
            total = total + einsum(terms, terms, pattern).double()
        return total
