"""An operator's random weeks with one job: good nights, bad exports, new settings, rollbacks and prunes."""

import random
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tests import forked
from tests.data import hourly
from tests.projects import Folder, environment

FIRST_DAY, MOST_DAYS = 50, 400
TRUTH = hourly(24 * MOST_DAYS)
SECRET = "hunter2-s3cr3t"


def _moved(frame, days):
    return frame.assign(date=frame["date"] + pd.Timedelta(days=days))


def _with_newest_load(frame, rows, change):
    load = frame["load"].copy()
    load[-rows:] = change(load[-rows:])
    return frame.assign(load=load)


BAD_EXPORTS = {
    "a row far ahead": lambda frame: pd.concat([frame, _moved(frame[-1:], 30)]),
    "days ahead": lambda frame: pd.concat([frame, _moved(frame[-120:], 12)]),
    "a month late": lambda frame: _moved(frame, 30),
    "ten times too large": lambda frame: frame.assign(load=10 * frame["load"]),
    "five times too large": lambda frame: frame.assign(load=5 * frame["load"]),
    "another site's numbers": lambda frame: hourly(len(frame), seed=9),
    "a new unit": lambda frame: _with_newest_load(frame, 24, lambda load: 1000 * load),
    "a fault code": lambda frame: _with_newest_load(frame, 1, lambda load: -999),
    "shrunk": lambda frame: frame[: -24 * 20],
    "no start": lambda frame: frame[24 * 20 :],
    "a lost column": lambda frame: frame.drop(columns="temp"),
    "an extra column": lambda frame: frame.assign(wind=np.cos(np.arange(len(frame)) / 3.8) + 2),
    "no rows": lambda frame: frame[:0],
    "missing": lambda frame: None,
}
SETTINGS = {
    "data.timezone": ["Asia/Tokyo", "null"],
    "data.holidays": ["DE", "null"],
    "data.bounds": ["{load: [0, null]}", "{}"],
    "model.quantiles": ["[0.05, 0.95]", "[0.1, 0.9]"],
}


@dataclass
class Step:
    """What one step did, for the invariants."""

    name: str
    code: int = 0
    output: str = ""
    night: bool = False  # it tried to retrain and to forecast
    good: bool = False  # on a source that is right
    changes_nothing: bool = False


@dataclass
class Simulation:
    folder: Folder
    random: random.Random
    address: str  # of a server that has the folder's files
    day: int = FIRST_DAY
    last_night: list[str] = field(default_factory=list)  # its command, if repeating it is harmless

    @property
    def cut_off(self):
        return TRUTH["date"][24 * self.day]

    @property
    def source(self):
        return f"{self.address}/load.csv?token={SECRET}"

    def start(self):
        entry = {"plant": {"source": self.source}}
        self.folder.set({"data.source": self.source, "nightly.datasets": entry})
        self.folder.set({"model.preset": "ridge", "gate.stale_days": 3})
        return self.good_night()

    def next(self):
        weights = {
            self.good_night: 5,
            self.bad_night: 8,
            self.restored_export: 3,
            self.new_setting: 2,
            self.night_of_the_dags: 1,
            self.killed_night: 1,
            self.repeated_night: 1,
            self.another_source: 1,
            self.by_hand: 3,
        }
        (step,) = self.random.choices(list(weights), list(weights.values()))
        return step()

    def _export(self, frame, path="load.csv"):
        (self.folder.root / path).parent.mkdir(exist_ok=True)
        (self.folder.root / path).unlink(missing_ok=True)
        if frame is not None:
            frame.to_csv(self.folder.root / path, index=False)

    def _informer(self, *arguments, **options):
        return forked.informer(
            list(map(str, arguments)), self.folder.root, environment(), **options
        )

    def _good_run(self, name, *sets):
        """On some nights the file goes on with nonsense, which the cut-off hides."""
        frame, command = TRUTH[: 24 * self.day], ["run", *sets]
        if self.random.random() < 0.3:
            frame = pd.concat([frame, TRUTH[24 * self.day :][:5].assign(load=-1e9)])
            command.append(f"--as-of={self.cut_off.isoformat()}")
        self._export(frame)
        self.last_night = command
        return Step(f"{name}: {command}", *self._informer(*command), night=True, good=True)

    def good_night(self):
        self.day += self.random.choice([1, 1, 2])
        return self._good_run("a good night")

    def restored_export(self):
        return self._good_run("the export is restored")

    def new_setting(self):
        key = self.random.choice(list(SETTINGS))
        return self._good_run("a setting", f"--set={key}={self.random.choice(SETTINGS[key])}")

    def bad_night(self):
        self.day += self.random.choice([0, 1])
        fault, self.last_night = self.random.choice(list(BAD_EXPORTS)), []
        self._export(BAD_EXPORTS[fault](TRUTH[: 24 * self.day]))
        return Step(f"a bad export: {fault}", *self._informer("run"), night=True)

    def night_of_the_dags(self):
        self.day, self.last_night = self.day + 1, []
        self._export(TRUTH[: 24 * self.day])
        at = f"{self.cut_off.isoformat()}Z"
        output = self.folder.dag("retrain", "plant", at)
        code, issued = self._informer("step", "forecast", "plant", at)
        self._informer("step", "monitor", "plant", at)  # it fails on a night that was skipped
        return Step("the DAGs", code, output + issued, night=True, good=True)

    def killed_night(self):
        self.day += 1
        self._export(TRUTH[: 24 * self.day])
        self._informer("run", seconds=self.random.uniform(0.5, 6))
        return self._good_run("a kill and a retry")

    def repeated_night(self):
        if not self.last_night:
            return self.restored_export()
        outcome = self._informer(*self.last_night)
        return Step("the same again", *outcome, night=True, good=True, changes_nothing=True)

    def another_source(self):
        self._export(hourly(24 * self.day + 48, seed=5), "south/load.csv")
        command = self.random.choice(["run", "forecast"])
        code, output = self._informer(command, "south/load.csv")
        assert code == 2, output
        return Step(f"{command} on another source", code, output, changes_nothing=True)

    def by_hand(self):
        self.last_night = []
        command = self.random.choice(
            [["rollback"], ["release"], ["release"], ["prune", "--keep=1"]]
        )
        return Step(command[0], *self._informer(*command))
