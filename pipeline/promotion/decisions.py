"""Everything that moves the `champion` alias. Each move is logged first, under the model's lock."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd

from informer.data import Table
from informer.errors import InformerError
from informer.reading import loose
from pipeline.errors import PassingFault
from pipeline.params import GateSettings
from pipeline.promotion.gate import Verdict, face
from pipeline.quality.rules import Expected
from pipeline.registry.models import Decision, Registry, Version, latest
from pipeline.registry.runs import RunLog
from pipeline.registry.versions import Versions
from pipeline.storage import snapshots
from pipeline.storage.locks import model_lock

VERDICT = "gate.json"


class Promotion:
    def __init__(self, registry: Registry) -> None:
        self.registry, self.project = registry, registry.project
        self.versions = Versions(registry)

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
            kept = any(version.number == last.champion for version in self.registry.versions())
            what = (
                "alias was removed in MLflow, and is put back" if kept else "was deleted in MLflow"
            )
            self._log(
                "restored" if kept else "lost",
                None,
                f"The champion {what}.",
                champion=last.champion if kept else None,
            )
            return
        try:
            self.versions.check(alias, self.versions.table_of(self.registry.version(alias)))
        except InformerError as error:
            if last.champion is None or isinstance(error, PassingFault):
                raise
            self._log(
                "restored",
                None,
                f"Version {alias} was made champion in MLflow, and the alias is moved back: {error}",
            )
        else:
            self._log(
                "manual",
                alias,
                "Made champion in MLflow. Automatic promotion is held.",
                champion=alias,
                held=True,
            )

    def _log(self, outcome: str, version: int | None, reason: str, **changes: object) -> Decision:
        last = latest(self.registry.decisions())
        entry = replace(
            last,
            outcome=outcome,
            version=version,
            reason=reason[:2000],
            rules=(),
            number=last.number + 1,
        )
        entry = replace(entry, **changes)  # type: ignore[arg-type]
        rows = [row for row in (last.last_row, entry.last_row) if row]
        rows += [self.registry.version(version).tags["last_row"]] if version else []
        entry = replace(entry, last_row=max(rows, key=pd.Timestamp))
        self.registry.append(entry)
        return entry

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

    def expected(self, ignored: tuple[str, ...] = (), of: int | None = None) -> Expected:
        """What validation holds new data to: the ways of a version, by default the champion."""
        with self.locked() as log:
            accepted = {rule: entry.last_row for entry in log for rule in entry.rules}
            if (champion := latest(log).champion) is None:
                return Expected({}, accepted)
            sizes = self.registry.summary(self.registry.version(of or champion))["sizes"]
        dropped = set(map(loose, ignored))
        return Expected(
            {name: size for name, size in sizes.items() if loose(name) not in dropped}, accepted
        )

    def verdict(self, version: Version, table: Table, gate: GateSettings) -> Verdict:
        """Faces today's champion. The result is kept with the run, and holds while that one serves."""
        champion, run = self.champion(), RunLog(self.project, version.run)
        case = {
            "challenger": self.registry.uri(version.number),
            "champion": champion,
            "snapshot": snapshots.digest(table),
            "gate": gate.model_dump(),
        }
        if run.has(VERDICT) and (kept := json.loads(run.read(VERDICT)))["case"] == case:
            return Verdict(**kept["verdict"])
        self.versions.check(version.number, table)
        if champion is None:
            gated = self.registry.summary(version)["rows"] == "gate"
            basis = "held-out rows" if gated else "validation rows, as there are too few for a gate"
            verdict = Verdict(
                "promoted" if gated else "provisional",
                f"There was no champion, and nothing clearly beat {version.tags['method']} "
                f"on {basis}.",
            )
        else:
            verdict = face(
                self.versions.model(version.number),
                self.versions.model(champion),
                table,
                gate,
                provisional=self.registry.version(champion).tags.get("decision") == "provisional",
                loss_accepted="schema" in self.expected().accepted,
            )
        run.write(VERDICT, json.dumps({"verdict": verdict._asdict(), "case": case}, indent=1))
        return verdict

    def decide(
        self, version: Version, table: Table, gate: GateSettings, *, by_hand: bool = False
    ) -> Decision:
        """Puts a version through the gate. A night does that once, and respects a hold."""
        with self.locked() as log:
            state, number = latest(log), version.number
            earlier = [entry for entry in log if entry.version == number]
            if earlier and (not by_hand or state.champion == number):
                return earlier[-1]
            if earlier and earlier[-1].outcome == "rolled back":
                raise InformerError(
                    f"Version {number} was rolled back; only --force promotes it again."
                )
            if not by_hand and state.last_row and version.last_row < pd.Timestamp(state.last_row):
                return self._log(
                    "deferred", number, "A night with newer data has been decided already."
                )
            verdict = self.verdict(version, table, gate)
            if verdict.serves and state.held and not by_hand:
                verdict = Verdict(
                    "held",
                    "It would be promoted, but promotion is held until `informer release`. "
                    f"{verdict.reason}",
                )
            if (
                earlier
                and (earlier[-1].outcome, earlier[-1].reason) == verdict
                and not verdict.serves
            ):
                return earlier[-1]
            return self._log(
                verdict.outcome,
                number,
                verdict.reason,
                champion=number if verdict.serves else state.champion,
            )

    def force(self, version: Version, reason: str) -> Decision:
        with self.locked() as log:
            if latest(log).champion == version.number:
                return [entry for entry in log if entry.version == version.number][-1]
            self.versions.check(version.number, self.versions.table_of(version))
            return self._log(
                "forced",
                version.number,
                reason or "Promoted by hand, past the gate.",
                champion=version.number,
            )

    def roll_back(self, reason: str) -> Decision:
        """Back to the champion before, which bars the present one and holds automatic promotion."""
        interrupted = self.registry.unapplied()
        with self.locked() as log:
            if interrupted and log[-1].outcome == "rolled back":  # this is that command, repeated
                return log[-1]
            present = latest(log).champion
            barred = {present} | {entry.version for entry in log if entry.outcome == "rolled back"}
            kept = {version.number: version for version in self.registry.versions()}
            earlier = [entry.champion for entry in log if entry.champion in kept.keys() - barred]
            if not earlier or earlier[-1] is None:
                raise InformerError(
                    f"{self.registry.name} has no earlier champion; `informer promote --version N "
                    "--force` picks any version."
                )
            self.versions.check(earlier[-1], self.versions.table_of(kept[earlier[-1]]))
            why = (
                f"{reason or 'Rolled back by hand'}; version {earlier[-1]} serves again, and "
                "automatic promotion is held."
            )
            return self._log("rolled back", present, why, champion=earlier[-1], held=True)

    def release(self) -> Decision:
        with self.locked() as log:
            if not latest(log).held:
                raise InformerError(f"Promotion of {self.registry.name} is not held.")
            return self._log("released", None, "Automatic promotion resumes.", held=False)

    def accept(self, rules: list[str], reason: str, last_row: pd.Timestamp) -> None:
        with self.locked():
            self._log("accepted", None, reason, rules=tuple(rules), last_row=last_row.isoformat())

    def prune(self, keep: int) -> list[int]:
        """Removes versions that never served, but for the newest `keep`."""
        with self.locked() as log:
            served = {entry.champion for entry in log}
            decided = {entry.version for entry in log}
            old = [
                v for v in self.registry.versions()[: -max(keep, 1)] if v.number in decided - served
            ]
            for version in old:
                self.registry.remove(version)
        return [version.number for version in old]
