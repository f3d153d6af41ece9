"""The `paper` method: Informer as published."""
