"""Everything that moves the `champion` alias. Each move is logged first, under the model's lock."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any

import pandas as pd

from informer.data import Schema, Table
from informer.errors import InformerError
from informer.reading import loose
from informer.settings import Settings
from pipeline.errors import PassingFault
from pipeline.params import GateSettings
from pipeline.promotion.gate import Verdict
from pipeline.promotion.verdicts import GateCase
from pipeline.quality.rules import Expected
from pipeline.registry.decision import Decision, Outcome, latest, rolled_back
from pipeline.registry.models import Registry, Version
from pipeline.registry.versions import Versions
from pipeline.storage.locks import model_lock

LONGEST_REASON = 2000
# After one of these, an earlier verdict on the same rows no longer says who should serve.
REOPENING = (
    *(Outcome.PROMOTED, Outcome.PROVISIONAL),
    *(Outcome.LOST, Outcome.REINSTATED, Outcome.WITHDRAWN),
)
NIGHTLY = (
    *(Outcome.PROMOTED, Outcome.PROVISIONAL, Outcome.REJECTED),
    *(Outcome.DEFERRED, Outcome.HELD, Outcome.REINSTATED),
)

# Today's source as a model reads it, or None if nobody can read it.
Reader = Callable[[Schema, Settings], Table | None]


class Promotion:
    def __init__(self, registry: Registry, read_today: Reader = lambda *_: None) -> None:
        self.registry, self.project = registry, registry.project
        self.versions, self.read_today = Versions(registry), read_today

    @contextmanager
    def locked(self) -> Iterator[list[Decision]]:
        """The log, once a crashed move is finished and a move made in MLflow's page is entered."""
        with model_lock(self.project, self.registry.name):
            last = latest(self.registry.decisions())
            if self.registry.unapplied():
                self.registry.apply(last)
            if (alias := self.registry.alias("champion")) != last.champion:
                self._enter_manual_move(alias, last)
            yield self.registry.decisions()

    def _enter_manual_move(self, alias: int | None, last: Decision) -> None:
        if alias is None:
            if any(version.number == last.champion for version in self.registry.versions()):
                why = "The champion alias was removed in MLflow, and is put back."
                self.record(Outcome.RESTORED, None, why)
            else:
                why = "The champion was deleted in MLflow."
                self.record(Outcome.LOST, None, why, champion=None)
            return
        try:
            self.require_fit_to_serve(alias)
        except InformerError as error:
            if not last.last_row or isinstance(error, PassingFault):
                raise
            why = (
                f"Version {alias} was made champion in MLflow, and the alias is moved back: {error}"
            )
            self.record(Outcome.RESTORED, None, why)
        else:
            why = "Made champion in MLflow. Automatic promotion is held."
            self.record(Outcome.MANUAL, alias, why, champion=alias, held=True)

    def record(self, outcome: Outcome, version: int | None, reason: str, **state: Any) -> Decision:
        """Adds an entry. The caller holds the lock, and names what changes of the log's state."""
        log = self.registry.decisions()
        last = latest(log)
        if version and not any(entry.version == version for entry in log):
            state.setdefault("last_row", _later(last, self.registry.version(version).last_row))
        state.setdefault("rules", ())
        entry = replace(
            last,
            outcome=outcome,
            version=version,
            reason=reason[:LONGEST_REASON],
            number=last.number + 1,
            **state,
        )
        self.registry.append(entry)
        return entry

    def require_fit_to_serve(self, number: int) -> None:
        """It loads, and forecasts today's data or, while the source is at fault, its own snapshot."""
        model = self.versions.model(number)
        try:
            table = self.read_today(model.schema, model.settings)
        except InformerError as error:
            raise InformerError(f"Version {number} cannot read today's data: {error}") from error
        self.versions.check(number, table or self.versions.table_of(self.registry.version(number)))

    def champion(self, before: pd.Timestamp | None = None) -> int | None:
        """Today's champion or, given `before`, the one of the last night that ended before it."""
        with self.locked() as log:
            then = [
                entry for entry in log if before is None or pd.Timestamp(entry.last_row) < before
            ]
        return latest(then).champion

    def is_past(self, cut_off: pd.Timestamp | None) -> bool:
        with self.locked() as log:
            return bool(log and cut_off and cut_off <= pd.Timestamp(log[-1].last_row))

    def accepted(self) -> dict[str, str]:
        """The rules whose breach an operator has accepted, and the last row that this covers."""
        accepted: dict[str, str] = {}
        for entry in self.registry.decisions():
            accepted |= dict.fromkeys(entry.rules, entry.last_row)
            if entry.outcome is Outcome.WITHDRAWN:
                accepted = {rule: min(row, entry.last_row) for rule, row in accepted.items()}
        return accepted

    def last_nights_version(self) -> Version | None:
        """The one that was last decided on the source's newest rows."""
        log, versions = self.registry.decisions(), self.registry.versions()
        places = {entry.version: entry.number for entry in log if entry.outcome in NIGHTLY}
        last_row = pd.Timestamp(latest(log).last_row or pd.Timestamp.max)
        standing = [version for version in versions if version.last_row <= last_row]
        return max(standing, key=lambda v: (v.last_row, places.get(v.number, 0)), default=None)

    def expected(self, ignored: tuple[str, ...] = (), of: int | None = None) -> Expected:
        """What validation holds new data to: the ways of a version, by default the champion."""
        with self.locked() as log:
            number, accepted = of or latest(log).champion, self.accepted()
            sizes = self.versions.sizes(number) if number else {}
        dropped = set(map(loose, ignored))
        return Expected(
            {name: size for name, size in sizes.items() if loose(name) not in dropped}, accepted
        )

    def verdict(self, version: Version, table: Table, gate: GateSettings) -> Verdict:
        """Against today's champion."""
        number = self.champion()
        champion = self.registry.version(number) if number else None
        case = GateCase(self.versions, version, champion, table, gate)
        return case.verdict(loss_accepted="schema" in self.accepted())

    def standing_decision(self, version: Version) -> Decision | None:
        """What was decided about a version, unless that is open again.

        It is, when the data or the settings go back to those of its night after another's has won.
        """
        with self.locked() as log:
            own = [entry for entry in log if entry.version == version.number]
        if not own:
            return None
        state = latest(log)
        settled = (
            state.champion == version.number
            or version.number in rolled_back(log)
            or version.last_row < pd.Timestamp(state.last_row)
        )
        since = (entry for entry in log if entry.number > own[-1].number)
        return own[-1] if settled or all(e.outcome not in REOPENING for e in since) else None

    def decide(self, version: Version, table: Table, gate: GateSettings) -> Decision:
        """A night puts its version through the gate once, and respects a hold."""
        with self.locked() as log:
            if decision := self.standing_decision(version):
                return decision
            state = latest(log)
            if state.last_row and version.last_row < pd.Timestamp(state.last_row):
                why = "A night with newer data has been decided already."
                return self.record(Outcome.DEFERRED, version.number, why)
            verdict = self.verdict(version, table, gate)
            if verdict.serves and state.held and state.champion:
                why = "It would be promoted, but promotion is held until `informer release`."
                verdict = Verdict(Outcome.HELD, f"{why} {verdict.reason}")
            return self._enter(verdict, version, last_row=_later(state, version.last_row))

    def decide_by_hand(self, version: Version, table: Table, gate: GateSettings) -> Decision:
        with self.locked() as log:
            own = [entry for entry in log if entry.version == version.number]
            if latest(log).champion == version.number:
                return own[-1]
            if version.number in rolled_back(log):
                raise InformerError(
                    f"Version {version.number} was rolled back; only --force promotes it again."
                )
            verdict = self.verdict(version, table, gate)
            if verdict.serves:
                self.require_fit_to_serve(version.number)
            elif own and (own[-1].outcome, own[-1].reason) == verdict:
                return own[-1]
            return self._enter(verdict, version)

    def _enter(self, verdict: Verdict, version: Version, **state: Any) -> Decision:
        if verdict.serves:
            state["champion"] = version.number
        return self.record(verdict.outcome, version.number, verdict.reason, **state)

    def force(self, version: Version, reason: str) -> Decision:
        with self.locked() as log:
            if latest(log).champion == version.number:
                return [entry for entry in log if entry.version == version.number][-1]
            self.require_fit_to_serve(version.number)
            why = reason or "Promoted by hand, past the gate."
            return self.record(Outcome.FORCED, version.number, why, champion=version.number)

    def roll_back(self, reason: str) -> Decision:
        """Back to the last champion that can serve. It bars this one, and holds automatic promotion."""
        interrupted = self.registry.unapplied()
        with self.locked() as log:
            if interrupted and log[-1].outcome is Outcome.ROLLED_BACK:  # that command, repeated
                return log[-1]
            displaced = {
                before.champion
                for before, entry in pairwise(log)
                if entry.outcome is Outcome.REINSTATED
            }
            refusals = []
            for version in self.former_champions(log):
                if version.number in displaced:
                    continue
                try:
                    self.require_fit_to_serve(version.number)
                except PassingFault:
                    raise
                except InformerError as error:
                    refusals.append(f" {error}")
                    continue
                why = (
                    f"{reason or 'Rolled back by hand'}; version {version.number} serves again, "
                    "and automatic promotion is held."
                )
                state = {"champion": version.number, "held": True}
                return self.record(Outcome.ROLLED_BACK, latest(log).champion, why, **state)
        raise InformerError(
            f"{self.registry.name} has no earlier champion that can serve; `informer promote "
            f"--version N --force` picks another version.{''.join(refusals[:1])}"
        )

    def former_champions(self, log: list[Decision]) -> list[Version]:
        """The last to serve first, without those that were rolled back or deleted."""
        barred = rolled_back(log) | {latest(log).champion}
        kept: dict[int | None, Version] = {each.number: each for each in self.registry.versions()}
        numbers = dict.fromkeys(entry.champion for entry in reversed(log))
        return [kept[number] for number in numbers if number in kept.keys() - barred]

    def release(self) -> Decision:
        with self.locked() as log:
            if not latest(log).held:
                raise InformerError(f"Promotion of {self.registry.name} is not held.")
            return self.record(Outcome.RELEASED, None, "Automatic promotion resumes.", held=False)

    def accept(self, rules: list[str], reason: str, last_row: pd.Timestamp) -> None:
        with self.locked() as log:
            newest = _later(latest(log), last_row)
            self.record(Outcome.ACCEPTED, None, reason, rules=tuple(rules), last_row=newest)

    def prune(self, keep: int) -> list[int]:
        """Removes versions that never served, but for the newest `keep`."""
        with self.locked() as log:
            never_served = {entry.version for entry in log} - {entry.champion for entry in log}
            older = self.registry.versions()[: -max(keep, 1)]
            removed = [version for version in older if version.number in never_served]
            for version in removed:
                self.registry.remove(version)
        return [version.number for version in removed]


def _later(entry: Decision, row: pd.Timestamp) -> str:
    return max(pd.Timestamp(entry.last_row or row), row).isoformat()
