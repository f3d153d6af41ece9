"""Lead times in bands, so that a choice made on validation rows rests on more than one of them."""

import torch
import torch.nn.functional as F
from torch import Tensor

LOG_BAND_WIDTH = 1.4  # each band reaches about four times as far as the one before


def lead_bands(pred_len: int) -> Tensor:
    """(pred_len, bands): which band each lead time is in. They are 1 to 4, 5 to 16, 17 to 66, ..."""
    leads = torch.arange(1, pred_len + 1)
    return F.one_hot((leads.log() / LOG_BAND_WIDTH).long()).float()
