"""Everything that moves the `champion` alias. Each move is logged first, under the model's lock."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from informer import InformerError
from informer.settings import Settings, listed
from informer.table import Schema, Table
from pipeline import snapshot
from pipeline.checks import Expected
from pipeline.errors import PassingFault
from pipeline.gate import GateSettings, Verdict, judge
from pipeline.locks import lock
from pipeline.registry import Decision, Registry, Version
from pipeline.stages import SNAPSHOT
from pipeline.tracking import RunLog
from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from informer.model import Model

NOTHING = Decision("none", None, "", None, False, "")


class Promotion:
    def __init__(self, registry: Registry) -> None:
        self.registry, self.project = registry, registry.project
        self.loaded: dict[int, Model] = {}

    @contextmanager
    def locked(self) -> Iterator[list[Decision]]:
        """The log, once a crashed move is finished and a move made in MLflow's page is entered."""
        with lock(self.project, f"model-{self.registry.name}"):
            last = [NOTHING, *self.registry.decisions()][-1]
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
            self.check(alias, self.table_of(self.registry.version(alias)))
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
        last = [NOTHING, *self.registry.decisions()][-1]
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
        return then[-1].champion if then else None

    def is_past(self, cut_off: pd.Timestamp | None) -> bool:
        with self.locked() as log:
            return bool(log and cut_off and cut_off <= pd.Timestamp(log[-1].last_row))

    def model(self, number: int) -> "Model":
        from pipeline.serving import (
            load_model,  # PyTorch is slow to import, and a quiet night needs none
        )

        if number not in self.loaded:
            self.loaded[number] = load_model(self.project, self.registry.uri(number))
        return self.loaded[number]

    def check(self, number: int, table: Table) -> None:
        """Loads the version from the registry, and makes it forecast the table's last horizon."""
        from informer.forecaster import forecast

        model = self.model(number)
        table = table.as_schema(model.schema)
        if model.schema.future:  # blank the last targets, so that their rows are the known future
            values = pd.DataFrame(table.values).ffill().fillna(0).to_numpy(copy=True)
            for end in table.ends:
                values[max(0, end - model.shape.pred_len) : end, : model.shape.n_targets] = np.nan
            table = replace(table, values=values)
        result = forecast(model, table).drop(columns=["series", "time"])
        if result.empty or not np.isfinite(result.to_numpy()).all():
            raise InformerError(
                f"Version {number} of {self.registry.name} gives no finite forecast."
            )

    def table_of(self, version: Version) -> Table:
        """The snapshot that a version was made from, out of the store."""
        with tempfile.TemporaryDirectory() as folder:
            workspace = Workspace(self.project, Path(folder))
            workspace.restore(RunLog(self.project, version.run).read)
            workspace.pull_snapshot()
            return snapshot.load(workspace.folder / SNAPSHOT)

    def reading(self, number: int) -> tuple[Schema, Settings]:
        """How a version reads data. This needs no PyTorch."""
        summary = self.registry.summary(self.registry.version(number))
        return Schema.from_json(summary["schema"]), Settings.from_groups(summary["settings"])

    def expected(self, ignored: tuple[str, ...] = (), of: int | None = None) -> Expected:
        """What validation holds new data to: the ways of a version, by default the champion."""
        with self.locked() as log:
            accepted = {rule: entry.last_row for entry in log for rule in entry.rules}
            if not log or log[-1].champion is None:
                return Expected({}, accepted)
            sizes = self.registry.summary(self.registry.version(of or log[-1].champion))["sizes"]
        dropped = {name.strip().casefold() for name in ignored}
        return Expected(
            {name: size for name, size in sizes.items() if name.casefold() not in dropped}, accepted
        )

    def verdict(self, version: Version, table: Table, gate: GateSettings) -> Verdict:
        """Faces today's champion. The result is kept on the version, for as long as that one serves."""
        from pipeline.comparison import compare

        champion = self.champion()
        case = [champion, snapshot.digest(table), repr(gate)]
        if (kept := json.loads(version.tags.get("gate", "{}"))).get("case") == case:
            return Verdict(*kept["verdict"])
        self.check(version.number, table)
        challenger = self.model(version.number)
        if champion is None:
            gated = self.registry.summary(version)["rows"] == "gate"
            basis = "held-out rows" if gated else "validation rows, as there are too few for a gate"
            verdict = Verdict(
                "promoted" if gated else "provisional",
                f"There was no champion; {version.tags['method']} held its own against the other "
                f"candidates on {basis}.",
            )
        else:
            verdict = self._unfit(champion, version, table) or judge(
                compare(challenger, self.model(champion), table),
                (_seen_until(challenger) - _seen_until(self.model(champion)))
                / pd.Timedelta(days=1),
                self.registry.version(champion).tags.get("decision") == "provisional",
                gate,
            )
        self.registry.tag(version.number, "gate", json.dumps({"case": case, "verdict": verdict}))
        return verdict

    def _unfit(self, champion: int, version: Version, table: Table) -> Verdict | None:
        """A champion that cannot read the table gives way only to a change that someone meant."""
        old, new = self.model(champion), self.model(version.number)
        lost = [name for name in old.schema.columns if name not in table.schema.columns]
        if old.shape.pred_len != new.shape.pred_len:
            return Verdict(
                "rejected",
                f"The champion forecasts {old.shape.pred_len} steps; another horizon needs "
                "another --name.",
            )
        if not lost and old.schema.clock == table.schema.clock:
            return None
        if not lost and replace(old.schema.clock, **_working_time(table)) == table.schema.clock:
            return Verdict(
                "promoted", "The data has rows on days or at hours that the champion does not know."
            )
        change = (
            f"has no {listed(lost)}"
            if lost
            else f"has {table.schema.clock}, not {old.schema.clock}"
        )
        if old.settings.data != new.settings.data or (
            lost and "schema" in self.expected().accepted
        ):
            return Verdict(
                "promoted",
                f"The champion cannot read the data, which by the operator's choice {change}.",
            )
        return Verdict(
            "rejected", f"The data {change}; if that is meant, promote this version with --force."
        )

    def decide(
        self, version: Version, table: Table, gate: GateSettings, *, by_hand: bool = False
    ) -> Decision:
        """Puts a version through the gate. A night does that once, and respects a hold."""
        with self.locked() as log:
            state, number = [NOTHING, *log][-1], version.number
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
            verdict = self.verdict(self.registry.version(number), table, gate)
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
            if log and log[-1].champion == version.number:
                return [entry for entry in log if entry.version == version.number][-1]
            self.check(version.number, self.table_of(version))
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
            present = [NOTHING, *log][-1].champion
            barred = {
                present,
                None,
                *(entry.version for entry in log if entry.outcome == "rolled back"),
            }
            kept = {version.number: version for version in self.registry.versions()}
            earlier = [entry.champion for entry in log if entry.champion in kept.keys() - barred]
            if not earlier or earlier[-1] is None:
                raise InformerError(
                    f"{self.registry.name} has no earlier champion; `informer promote --version N "
                    "--force` picks any version."
                )
            self.check(earlier[-1], self.table_of(kept[earlier[-1]]))
            why = (
                f"{reason or 'Rolled back by hand'}; version {earlier[-1]} serves again, and "
                "automatic promotion is held."
            )
            return self._log("rolled back", present, why, champion=earlier[-1], held=True)

    def release(self) -> Decision:
        with self.locked() as log:
            if not log or not log[-1].held:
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


def _working_time(table: Table) -> dict[str, Any]:
    return {key: getattr(table.schema.clock, key) for key in ("weekmask", "opens", "closes")}


def _seen_until(model: "Model") -> pd.Timestamp:
    return max(map(pd.Timestamp, model.seen_until.values()))
