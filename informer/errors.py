"""The errors that a user can act on."""


class InformerError(Exception):
    """A mistake in data, settings or set-up. The message names the cause and the remedy."""
