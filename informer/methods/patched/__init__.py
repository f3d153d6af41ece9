"""The `informer` method: a linear path, and an Informer on patches that corrects it."""
