"""Puts a registered version before the gate, and keeps the verdict with its run."""

import json
from dataclasses import dataclass

from informer.data import Table
from informer.errors import InformerError
from informer.model import Model
from pipeline.errors import PassingFault
from pipeline.params import GateSettings
from pipeline.promotion.gate import Verdict, gate_verdict
from pipeline.promotion.restatement import is_restated
from pipeline.registry.decision import Outcome
from pipeline.registry.models import Version
from pipeline.registry.runs import RunLog
from pipeline.registry.versions import Versions
from pipeline.storage import snapshots

VERDICT = "gate.json"


@dataclass(frozen=True)
class GateCase:
    versions: Versions
    challenger: Version
    champion: Version | None
    table: Table
    gate: GateSettings

    def verdict(self, loss_accepted: bool) -> Verdict:
        """The one that is kept, if it was reached in this very case."""
        run = RunLog(self.versions.project, self.challenger.run)
        case = {
            "challenger": self.versions.registry.uri(self.challenger.number),
            "champion": self.champion and self.champion.number,
            "snapshot": snapshots.digest(self.table),
            "gate": self.gate.model_dump(),
        }
        if run.has(VERDICT) and (kept := json.loads(run.read(VERDICT)))["case"] == case:
            return Verdict(Outcome(kept["verdict"]["outcome"]), kept["verdict"]["reason"])
        self.versions.check(self.challenger.number, self.table)
        verdict = (
            self._against(self.champion, loss_accepted) if self.champion else self._unopposed()
        )
        run.write(VERDICT, json.dumps({"verdict": verdict._asdict(), "case": case}, indent=1))
        return verdict

    def _unopposed(self) -> Verdict:
        summary, method = (
            self.versions.registry.summary(self.challenger),
            self.challenger.tags["method"],
        )
        why = f"There was no champion, and nothing clearly beat {method} on"
        if summary and summary["rows"] == "gate":
            return Verdict(Outcome.PROMOTED, f"{why} held-out rows.")
        return Verdict(
            Outcome.PROVISIONAL, f"{why} validation rows, as there are too few for a gate."
        )

    def _against(self, champion: Version, loss_accepted: bool) -> Verdict:
        verdict = gate_verdict(
            self.versions.model(self.challenger.number),
            self._model_of(champion),
            self.table,
            self.gate,
            provisional=champion.tags.get("decision") == Outcome.PROVISIONAL,
            loss_accepted=loss_accepted,
        )
        # Such a champion may hold its own on points, while its bands are those of other data.
        if (
            not verdict.serves
            and self._is_misled(champion)
            and not self._is_misled(self.challenger)
        ):
            why = "The champion learned from rows that the source has since rewritten or withdrawn."
            return Verdict(Outcome.PROMOTED, why)
        return verdict

    def _is_misled(self, version: Version) -> bool:
        return bool(is_restated(self.versions, version, self.table))

    def _model_of(self, champion: Version) -> Model:
        try:
            return self.versions.model(champion.number)
        except PassingFault:
            raise
        except InformerError as error:
            raise InformerError(
                f"{error} It is the champion; `informer rollback` goes back to the one before, and "
                f"`informer promote --version {self.challenger.number} --force` goes on to the "
                "challenger."
            ) from error
