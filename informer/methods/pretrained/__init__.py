"""The `pretrained` method: Chronos-2, which forecasts any series without training."""
