"""A progress bar with the time remaining on a terminal, and occasional plain lines anywhere else."""

import sys
import time


class Progress:
    def __init__(self, title: str, total: int, done: int = 0) -> None:
        self.title, self.total, self.first = title, total, done
        self.live = sys.stderr.isatty()
        self.started = self.shown = time.monotonic()
        self.drawn = False

    def update(self, done: int, detail: str = "") -> None:
        now = time.monotonic()
        if now - self.shown < (0.2 if self.live else 10):
            return
        left = round((now - self.started) * (self.total - done) / max(1, done - self.first))
        bar = f" [{'#' * (24 * done // self.total):.<24}]" if self.live else ""
        line = f"{self.title}{bar} {done}/{self.total}, {left // 60}:{left % 60:02} left"
        line += f", {detail}" if detail else ""
        print(
            f"\r\x1b[K{line}" if self.live else line,
            end="\n" * (not self.live),
            file=sys.stderr,
            flush=True,
        )
        self.shown, self.drawn = now, self.live

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        if self.drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
