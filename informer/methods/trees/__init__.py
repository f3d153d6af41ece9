"""The `trees` method: gradient-boosted trees on lags, the calendar and the inputs."""
