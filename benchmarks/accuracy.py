"""Makes docs/results.md. Finished cells are kept in state/accuracy.jsonl, so it can be resumed.

Needs INFORMER_DATA_MIRROR, with ECL_7clients.csv beside the catalogue's files.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import pandas as pd
import torch

from pipeline.project import Project
from pipeline.workflows.benchmark import benchmark

DONE, PAGE = Path("state/accuracy.jsonl"), Path("docs/results.md")
PUBLISHED: dict[Any, float] = (
    pd.read_csv("tests/reference/published.csv")
    .set_index(["model", "dataset", "features", "pred_len"])["mse"]
    .to_dict()
)
ETT, HORIZONS = ("ETTh1", "ETTh2", "ETTm1", "ETTm2"), (96, 192, 336, 720)
FILES = {"ECL": "ECL_7clients.csv"}
ABLATIONS: dict[str, dict[str, Any]] = {
    "informer": {},
    "linear path alone": {"model.paths": "linear"},
    "network alone": {"model.paths": "network"},
    "full attention": {"model.attn": "full"},
    "no distilling": {"model.distil": False},
}
# The papers score points, so the Informer runs alone, in a plain form without quantiles.
PLAIN_INFORMER = {
    **{"model.preset": "informer", "model.quantile_head": False, "model.identity": False},
    **{"model.dropout": 0.2, "train.optimiser": "adam"},
    **{"train.max_steps": 1000, "train.learning_rate": 0.002},
}
PAPER_SEEDS = {24: 2, 48: 2}
Results = dict[str, dict[str, Any]]


def cell(dataset: str, pred_len: int, features: str = "M", **more: Any) -> str:
    return json.dumps(
        {"data.source": dataset, "window.pred_len": pred_len}
        | ({"data.features": "S"} if features == "S" else {})
        | more
    )


def default_cell(dataset: str, pred_len: int) -> str:
    return cell(dataset, pred_len, **{"model.preset": "default"})


def paper_cells() -> list[tuple[str, str, int]]:
    return [key[1:] for key in PUBLISHED if key[0] == "Informer" and key[1:3] != ("ECL", "M")]


def reproduction(pred_len: int, seed: int) -> str:
    return cell("ETTh1", pred_len, **{"model.preset": "paper", "train.seed": seed})  # type: ignore[arg-type]


def cells() -> Iterator[str]:
    yield from (default_cell(name, pred_len) for pred_len in HORIZONS for name in ETT)
    yield from (cell(name, 96, **more) for name in ETT for more in ABLATIONS.values())
    yield from (
        reproduction(pred_len, seed)
        for pred_len, seeds in PAPER_SEEDS.items()
        for seed in range(seeds)
    )
    yield from (cell(name, pred_len, features) for name, features, pred_len in paper_cells())


def run(key: str) -> dict[str, Any]:
    torch.set_num_threads(1)
    settings, started = json.loads(key), time.process_time()
    if "model.preset" not in settings:
        settings = PLAIN_INFORMER | settings
    if file := FILES.get(settings["data.source"]):
        settings["data.source"] = f"{os.environ['INFORMER_DATA_MIRROR']}/{file}"
    result = benchmark(Project.find(), settings)
    return result | {"key": key, "source": None, "cpu_seconds": time.process_time() - started}


def table(title: str, about: str, header: str, rows: Iterable[Iterable[object]]) -> str:
    text = [
        " | ".join(f"{value:.4f}" if isinstance(value, float) else str(value) for value in row)
        for row in rows
    ]
    return "\n".join(
        [
            f"## {title}",
            "",
            about,
            "",
            *(
                f"| {line} |"
                for line in [header, " | ".join(["---"] * len(header.split("|"))), *text]
            ),
            "",
        ]
    )


def main_rows(results: Results) -> Iterator[list[object]]:
    for name in ETT:
        found = [results[default_cell(name, pred_len)] for pred_len in HORIZONS]
        numbers = [
            [
                r["mse"],
                r["baselines"]["ridge"]["mse"],
                *(PUBLISHED[model, name, "M", r["pred_len"]] for model in ("PatchTST", "DUET")),
                r["mae"],
                r["pinball"],
                r["coverage"],
            ]
            for r in found
        ]
        for r, row in zip(found, numbers, strict=True):
            yield [
                name,
                r["pred_len"],
                *row[:2],
                *map("{:.3f}".format, row[2:4]),
                *row[4:6],
                f"{row[6]:.0%}",
                round(r["cpu_seconds"]),
            ]
        *means, coverage = map(fmean, zip(*numbers, strict=True))
        yield [
            f"**{name}**",
            "**mean**",
            *map("**{:.4f}**".format, means),
            f"**{coverage:.0%}**",
            "",
        ]


def page(results: Results) -> str:
    def versus(result: dict[str, Any]) -> list[object]:
        return [
            result["mse"],
            *(result["baselines"][name]["mse"] for name in ("ridge", "seasonal_naive")),
        ]

    def repeated(pred_len: int) -> list[object]:
        scores = [
            results[reproduction(pred_len, seed)]["mse"] for seed in range(PAPER_SEEDS[pred_len])
        ]
        published = PUBLISHED["Informer", "ETTh1", "M", pred_len]
        return [
            pred_len,
            len(scores),
            fmean(scores),
            stdev(scores),
            f"{published:.3f}",
            f"{fmean(scores) / published - 1:+.0%}",
        ]

    device = (
        torch.cuda.get_device_name()
        if torch.cuda.is_available()
        else f"one core of an {torch.cpu.get_capabilities()['cpu_name']}"
    )
    return "\n".join(
        [
            "# Results under the papers' protocol\n",
            "`python -m benchmarks.accuracy` makes this page, through the code of `informer "
            "benchmark`. "
            f"Each cell ran on {device}, with PyTorch {torch.__version__} and, unless stated, "
            "seed 0. "
            "The first table is of `default`. In the others, `informer` runs in the plain form "
            "that the script names, without quantiles and with Adam. "
            "Scores are test MSE under the [papers' protocol](model.md#the-benchmark-protocol); "
            "[the model's page](model.md#what-the-results-show) reads them.\n",
            table(
                "Long horizons",
                "All columns are forecast. PatchTST and DUET are the published figures in DUET's "
                "repository. Coverage is of the 80% band. Seconds are CPU time for the cell, "
                "with its scoring and baselines.",
                "data | horizon | default | ridge | PatchTST | DUET | MAE | pinball | coverage | "
                "seconds",
                main_rows(results),
            ),
            table(
                "Ablation",
                "Horizon 96.",
                " | ".join(["variant", *ETT]),
                (
                    [title, *(results[cell(name, 96, **more)]["mse"] for name in ETT)]
                    for title, more in ABLATIONS.items()
                ),
            ),
            table(
                "The paper, reproduced",
                "The `paper` preset on ETTh1, all columns.",
                "horizon | seeds | mean | deviation | published | gap",
                map(repeated, PAPER_SEEDS),
            ),
            table(
                "Against the paper's tables",
                "ECL is its one target column, MT_320.",
                "data | features | horizon | published Informer | informer | ridge | seasonal "
                "naive",
                (
                    [
                        *key,
                        f"{PUBLISHED['Informer', *key]:.3f}",
                        *versus(results[cell(key[0], key[2], key[1])]),
                    ]
                    for key in paper_cells()
                ),
            ),
        ]
    )


def main() -> None:
    DONE.parent.mkdir(exist_ok=True)
    DONE.touch()
    results = {result["key"]: result for result in map(json.loads, DONE.read_text().splitlines())}
    with ProcessPoolExecutor(
        1 if torch.cuda.is_available() else os.cpu_count(), get_context("spawn")
    ) as pool:
        for done in as_completed(
            [pool.submit(run, key) for key in dict.fromkeys(cells()) if key not in results]
        ):
            result = results[done.result()["key"]] = done.result()
            print(result["key"], f"{result['mse']:.4f}", flush=True)
            with DONE.open("a") as file:
                print(json.dumps(result), file=file)
    PAGE.write_text(page(results))


if __name__ == "__main__":
    main()
