"""An entry of a job's decision log, and what can be read from the log."""

from dataclasses import dataclass
from enum import StrEnum


class Outcome(StrEnum):
    """The values are stored."""

    NONE = "none"
    # The gate's
    PROMOTED = "promoted"
    PROVISIONAL = "provisional"
    REJECTED = "rejected"
    DEFERRED = "deferred"
    HELD = "held"
    # A person's
    FORCED = "forced"
    MANUAL = "manual"
    ROLLED_BACK = "rolled back"
    RELEASED = "released"
    ACCEPTED = "accepted"
    # Repairs
    RESTORED = "restored"  # the alias is put back where the log has it
    LOST = "lost"  # the champion is gone, and none takes its place
    REINSTATED = "reinstated"  # an earlier champion takes the place of one that cannot stay
    WITHDRAWN = "withdrawn"  # the newest rows have left the source, and the log's date goes back


@dataclass(frozen=True)
class Decision:
    """One entry of the log. `champion` and `held` are the state that it leaves behind."""

    outcome: Outcome
    version: int | None  # the version that it is about
    reason: str
    champion: int | None
    held: bool  # automatic promotion waits for `informer release`
    last_row: str  # the source's newest row by then, by the data's own wall clock
    rules: tuple[str, ...] = ()  # for an accepted change of the data: the rules that it broke
    number: int = 0


def latest(log: list[Decision]) -> Decision:
    """The last entry, which says who is champion and whether promotion is held."""
    return log[-1] if log else Decision(Outcome.NONE, None, "", None, False, "")


def rolled_back(log: list[Decision]) -> set[int | None]:
    """The versions that only --force makes champion again."""
    barred: set[int | None] = set()
    for entry in log:
        barred.discard(entry.champion)
        if entry.outcome is Outcome.ROLLED_BACK:
            barred.add(entry.version)
    return barred
