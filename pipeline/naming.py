"""One registered model for each data set and forecast shape."""

import re

from informer.table import Schema


def slug(text: str) -> str:
    """Safe in paths, addresses and MLflow, in any script."""
    return re.sub(r"[^\w-]+", "_", text).strip("_-")[:40] or "data"


def model_name(dataset: str, schema: Schema, pred_len: int) -> str:
    """ETTh1-M-24 forecasts every column; ETTh1-MS-OT-24 and ETTh1-S-OT-24 forecast one."""
    if len(schema.targets) > 1:
        return f"{dataset}-M-{pred_len}"
    return f"{dataset}-{'MS' if schema.past else 'S'}-{slug(schema.targets[0])}-{pred_len}"
