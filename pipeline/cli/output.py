"""Where a command's messages go. The library only logs; this decides what a person sees."""

import logging
import sys
import warnings

_messages = logging.StreamHandler(sys.stdout)


def show_messages() -> None:
    """What a command is doing goes to stdout. Warnings, and the progress of a fit, go to stderr."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.simplefilter("ignore")  # the libraries' own say nothing that a user can act on
    _messages.addFilter(lambda record: record.levelno == logging.INFO)
    progress, alarms = logging.StreamHandler(), logging.StreamHandler()
    progress.addFilter(lambda record: record.levelno == logging.DEBUG)
    alarms.setLevel(logging.WARNING)
    alarms.setFormatter(logging.Formatter("Warning: %(message)s"))
    for name in ("informer", "pipeline"):
        logger = logging.getLogger(name)
        logger.setLevel(logging.INFO if sys.stderr.isatty() else logging.DEBUG)  # it has the bars
        logger.handlers = [_messages, progress, alarms]
        logger.propagate = False


def messages_to_stderr() -> None:
    """For a command whose stdout is its result, which a program may read."""
    _messages.setStream(sys.stderr)
