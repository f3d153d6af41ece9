"""What a command is about: a source, its settings, and the registered model that they make."""
