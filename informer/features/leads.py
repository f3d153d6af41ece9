"""Lead times in bands, so that a choice made on validation rows rests on more than one of them."""

import numpy as np

from informer.data import Rows

LOG_BAND_WIDTH = 1.4  # each band reaches about four times as far as the one before


def lead_bands(pred_len: int) -> Rows:
    """The band of each lead time. They are 1 to 4, 5 to 16, 17 to 66, and so on."""
    return (np.log(np.arange(1, pred_len + 1)) / LOG_BAND_WIDTH).astype(np.int64)
