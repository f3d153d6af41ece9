"""Runs past nights in order, in a registry of their own, and compares ways of choosing a model.

Every policy shares each night's challenger, and is scored on the same points.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from informer.errors import InformerError
from informer.method import Session
from informer.model import Model
from informer.prediction import forecast
from informer.progress import Progress
from informer.split import Split
from informer.stamps import moment
from pipeline import commands, forecasting, snapshot
from pipeline.errors import PassingFault
from pipeline.export import write_whole
from pipeline.fingerprint import code, short_hash
from pipeline.job import Job
from pipeline.monitoring import matched, scores_by


def replay(job: Job, first: str, last: str) -> dict[str, Any]:
    job = job.resumed()
    table = job.source.read(job.params.settings.data).history()
    if table.schema.clock.numeric:
        raise InformerError(
            "A replay runs night by night, and this table has step numbers, not dates."
        )
    nights = pd.date_range(
        moment(first, None, numeric=False), moment(last, None, numeric=False), freq="D"
    )
    if not len(nights):
        raise InformerError(f"--from {first} is after --to {last}.")
    case = repr(
        [snapshot.digest(table), job.params.candidates(), job.params.gate, nights[0], code()]
    )
    key = short_hash(case.encode())[:8]
    state = job.project.state / "replay" / f"{job.source.dataset}-{key}"
    job = replace(job, project=job.project.apart(state))
    paths = [state / "nights" / f"{night:%Y%m%dT%H%M}.parquet" for night in nights]
    with Progress("Nights", len(nights), sum(path.exists() for path in paths)) as progress:
        for done, (night, path) in enumerate(zip(nights, paths, strict=True), 1):
            if not path.exists():
                with redirect_stdout(sys.stderr):
                    write_whole(
                        path, _night(job.updated({"data.as_of": night.isoformat()})).to_parquet()
                    )
                progress.update(done)

    kept = pd.concat(map(pd.read_parquet, paths), ignore_index=True)
    if kept.empty:
        raise InformerError("No night of this replay gave a forecast; the lines above say why.")
    kept = kept.drop_duplicates(["policy", "origin", "series", "time"])  # nights with no new rows
    points = pd.concat(matched(frame, table) for _, frame in kept.groupby("policy"))
    gated = kept[kept["policy"] == "gated"].drop_duplicates("origin")
    return {
        "source": job.source.shown,
        "nights": len(nights),
        "policies": {row.pop("policy"): row for row in scores_by(points, "policy")},
        "promotions": int(gated["version"].nunique()) - 1,
        "bytes_a_night": float(gated["bytes"].diff().mean()) if len(gated) > 1 else 0.0,
        "folder": str(state),
    }


def _night(job: Job) -> pd.DataFrame:
    """Each policy's forecast. As on a live night, bad data stops only what it has to."""
    night, table = commands.begin(job)
    job, promotion, issued = night.job, night.promotion, None
    with _told():
        commands.retrain(night, table)
    with _told():
        issued, table = forecasting.issue(job, promotion, table)
    if issued is None:
        return pd.DataFrame()
    versions = job.registry.versions()
    split = Split.by_horizon(table, job.params.settings.window.pred_len, gate=False)
    models = {
        "every_night": promotion.versions.model(versions[-1].number),
        "frozen": promotion.versions.model(versions[0].number),
        "ridge": Model.fit(job.params.candidates()["ridge"], table, split, Session()),
    }
    frames = {"gated": issued.frame} | {
        name: forecast(model, table) for name, model in models.items()
    }
    size = sum(
        file.stat().st_size
        for file in Path(job.project.state).rglob("*")
        if file.is_file() and file.parent.name != "nights"
    )
    return pd.concat(
        frame.assign(policy=name, origin=table.last_time, bytes=size)
        for name, frame in frames.items()
    )


@contextmanager
def _told() -> Iterator[None]:
    try:
        yield
    except PassingFault:
        raise
    except InformerError as error:
        print(f"Stopped: {error}")


def lines(result: dict[str, Any]) -> str:
    policies = result["policies"]
    rows = [
        f"  {name:<16}{row['mae']:>8.4f}{row['ratio']:>10.3f}{row.get('coverage', 0):>9.0%}"
        for name, row in policies.items()
    ]
    naive = (
        [f"  {'seasonal_naive':<16}{policies['gated']['naive']:>8.4f}{1:>10.3f}"]
        if policies
        else []
    )
    return "\n".join(
        [
            f"{result['source']}: {result['nights']} nights, {result['promotions']} promotions "
            f"after the first, {result['bytes_a_night'] / 1e6:.2f} MB more disk a night.",
            f"{'MAE':>26}{'to naive':>10}{'in band':>9}",
            *rows,
            *naive,
            f"Its registry and forecasts are in {result['folder']}.",
        ]
    )
