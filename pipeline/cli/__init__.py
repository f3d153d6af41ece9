"""The command line. Each command imports what it needs, so that `--help` is instant."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated

import typer

from pipeline import errors
from pipeline.cli import champions, nights, services, studies
from pipeline.cli.output import show_messages

app = typer.Typer(
    help=(
        "Long-horizon forecasts with Informer. Start with `informer run`, or `informer run my.csv`."
    ),
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 100, "help_option_names": ["-h", "--help"]},
)
for commands in (nights, studies, champions, services):
    app.add_typer(commands.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"informer {version('informer-pipeline')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    # PyTorch's switch for huge pages, which it reads once. A library must leave it to its program.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # The libraries make millions of objects as they load, and the collector would keep visiting them.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that open runs are closed
    show_messages()
    try:
        app()
    except Exception as error:
        if (known := errors.explained(error)) is None:
            raise
        from pipeline.sources.addresses import without_secrets

        typer.echo(f"Error: {without_secrets(str(known))}", err=True)
        sys.exit(errors.PASSING if isinstance(known, errors.PassingFault) else errors.MISTAKE)
