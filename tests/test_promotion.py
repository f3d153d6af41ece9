"""The registry's rules, on a copy of three real nights."""

import json

import mlflow
import pandas as pd
import pytest

from informer import InformerError
from pipeline.registry.models import Registry
from pipeline.registry.runs import RunLog
from pipeline.workflows import by_hand, commands
from tests.projects import NAME

NIGHTS = [("promoted", 1), ("promoted", 2), ("rejected", 3)]


def issue(project, as_of="2024-03-12"):
    return commands.issue_alone(project.job(f"data.as_of={as_of}"))[1]


def corrupt(project, number):
    model_id = project.registry.version(number).source.removeprefix("models:/")
    (weights,) = project.root.glob(f"state/artifacts/**/{model_id}/**/weights.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + b"rot!")


def test_a_better_challenger_is_promoted_and_a_worse_one_refused(project):
    assert project.outcomes() == NIGHTS
    assert "version 1: rejected. No clear win" in project.run("promote", "--version", 1)
    assert (project.registry.alias("champion"), project.registry.alias("challenger")) == (2, 3)
    assert "A clear win" in project.registry.client.get_model_version(NAME, "2").description
    assert {key: project.status()[key] for key in ("model", "champion", "versions")} == {
        "model": NAME,
        "champion": 2,
        "versions": 3,
    }


def test_a_run_holds_settings_curves_data_scores_and_plots(project):
    client, run_id = project.registry.client, project.registry.version(2).run
    run = client.get_run(run_id)
    assert run.data.params["model.d_model"] == "8"
    assert (
        run.inputs.dataset_inputs[0].dataset.digest == project.registry.version(2).tags["snapshot"]
    )
    scores = {
        name + scale
        for name in ("mae", "mse", "rmse", "mape", "mspe")
        for scale in ("", "_original")
    }
    assert scores | {"coverage", "pinball", "ridge_mae", "seasonal_naive_mse"} <= set(
        run.data.metrics
    )
    assert len(client.get_metric_history(run_id, "validation_loss")) > 1
    kept = {
        file.path
        for folder in (None, "evaluation", "validation", "recipe")
        for file in client.list_artifacts(run_id, folder)
    }
    assert {
        "report.html",
        *(f"evaluation/{plot}.png" for plot in ("forecast", "loss", "by_lead")),
        "gate.json",
        "validation/series.html",
        "recipe/dvc.lock",
    } <= kept
    assert list(project.registry.runs.candidates(run_id)) == ["main", "ridge", "seasonal_naive"]


def test_the_registrys_model_takes_raw_rows_and_gives_the_issued_forecast_after_a_move(project):
    project.registry.record()  # any command mends the paths of a moved store
    model = mlflow.pyfunc.load_model(f"models:/{NAME}@champion")
    raw = pd.read_csv(project.root / "load.csv").query("date < '2024-03-12'")
    pd.testing.assert_frame_equal(model.predict(raw), issue(project).frame.iloc[:, :5])
    assert not list(project.root.glob("state/artifacts/**/*.pkl"))
    assert not list(project.root.parents[1].glob("building_nights"))


def test_a_rollback_revises_the_forecast_bars_the_version_and_survives_the_next_night(project):
    before = project.forecasts()
    project.run("rollback", "--reason", "too low")
    revised = issue(project)
    assert (revised.frame["version"][0], revised.frame["revision"][0]) == (1, 2)
    assert all(frame.equals(project.forecasts()[name]) for name, frame in before.items())
    assert "only --force" in project.run("promote", "--version", 2, code=2)

    assert "version 4: held" in project.run("run", "--as-of", "2024-03-13")
    assert project.registry.alias("champion") == 1
    project.promotion.release()
    by_hand.promote(project.job(), project.registry.version(4), force=False, reason="")
    assert project.outcomes()[3:] == [
        ("rolled back", 2),
        ("held", 4),
        ("released", None),
        ("promoted", 4),
    ]


def test_a_backfill_uses_the_champion_of_its_date_and_leaves_the_alias_alone(project):
    output = project.run("run", "--as-of", "2024-03-10T12:00")
    assert "nothing is trained" in output
    assert project.forecasts()["20240310T110000/r0001.parquet"]["version"][0] == 1
    assert (project.outcomes(), project.registry.alias("champion")) == (NIGHTS, 2)
    project.set({"nightly.datasets.load": {"source": "load.csv"}})
    missed_night = project.run("step", "snapshot", "load", "2024-03-20T02:00:00Z", "--backfill")
    assert "in the past, so nothing is trained" in missed_night
    with pytest.raises(InformerError, match="no champion before 2024-03-01; `informer replay`"):
        issue(project, "2024-03-01")


def test_an_alias_moved_in_mlflow_serves_at_the_next_forecast_and_is_logged_and_held(project):
    project.registry.client.set_registered_model_alias(NAME, "champion", "3")
    assert issue(project).frame["version"][0] == 3
    last = project.registry.decisions()[-1]
    assert (last.outcome, last.champion, last.held) == ("manual", 3, True)


def test_a_version_that_does_not_load_never_keeps_the_alias(project):
    corrupt(project, 3)
    with pytest.raises(InformerError, match="checksum"):
        project.promotion.force(project.registry.version(3), "")
    project.registry.client.set_registered_model_alias(NAME, "champion", "3")
    assert project.promotion.champion() == project.registry.alias("champion") == 2
    assert project.outcomes()[-1] == ("restored", None)


def test_a_version_registered_outside_the_pipeline_cannot_stop_the_nights(project):
    client, second = project.registry.client, project.registry.version(2)
    client.set_registered_model_alias(
        NAME, "champion", client.create_model_version(NAME, second.source).version
    )
    assert project.promotion.champion() == 2
    project.run("promote", "--run", second.run)
    assert project.outcomes() == [*NIGHTS, ("restored", None)]


def test_repeating_a_killed_rollback_does_not_roll_back_twice(project, monkeypatch):
    project.promotion.force(project.registry.version(3), "")
    with monkeypatch.context() as crash:
        crash.setattr(Registry, "apply", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            project.promotion.roll_back("")
    assert project.promotion.roll_back("").champion == 2


def test_a_champion_that_does_not_load_is_an_error_and_a_rollback_cures_it(project):
    corrupt(project, 2)
    with pytest.raises(InformerError, match=f"{NAME}/2 does not load.*`informer rollback`"):
        by_hand.promote(project.job(), project.registry.version(3), force=False, reason="")
    assert project.outcomes() == NIGHTS
    assert project.promotion.roll_back("").champion == 1


def test_a_crash_between_deciding_and_moving_the_alias_is_finished_and_not_taken_for_a_manual_move(
    project, monkeypatch
):
    with monkeypatch.context() as crash:
        crash.setattr(Registry, "apply", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            project.promotion.force(project.registry.version(3), "")
    assert project.registry.alias("champion") == 2
    assert project.promotion.champion() == project.registry.alias("champion") == 3
    assert project.outcomes() == [*NIGHTS, ("forced", 3)]


def test_a_promotion_racing_a_rollback_leaves_the_alias_where_the_log_says(project):
    racers = [project.start("promote", "--version", 3, "--force"), project.start("rollback")]
    assert [racer.communicate() and racer.returncode for racer in racers] == [0, 0]
    log = project.registry.decisions()
    assert [entry.number for entry in log] == [1, 2, 3, 4, 5]
    assert [entry.champion for entry in log[3:]] in ([3, 2], [1, 3])
    assert project.registry.alias("champion") == log[-1].champion


def test_a_verdict_for_one_model_is_not_reused_for_another(project):
    run, registry = project.registry.version(2).run, project.registry
    project.run("promote", "--run", registry.version(1).run, "--name", "other")
    kept = lambda: json.loads(RunLog(registry.project, run).read("gate.json"))["case"]
    before = kept()
    project.run("promote", "--run", run, "--name", "other")
    assert kept() == before | {"challenger": "models:/other/2"} != before


def test_a_column_is_ignored_under_any_spelling_of_its_name(project):
    assert list(project.promotion.expected(("TE mp",)).sizes) == ["load"]


def test_corrected_data_gets_a_new_revision_and_the_same_data_none(project):
    assert issue(project).frame["revision"][0] == 1
    project.edit_source(
        lambda frame: frame.assign(
            load=frame["load"].mask(frame["date"] == "2024-03-11 20:00", 900)
        )
    )
    assert [issue(project).frame["revision"][0] for _ in range(2)] == [2, 2]


def test_pruning_spares_every_version_that_served_and_it_can_still_be_rebuilt(project):
    project.run("run", "--as-of", "2024-03-13", *project.POOR)
    models = lambda: len(list(project.root.glob("state/artifacts/**/weights.safetensors")))
    assert (models(), project.promotion.prune(keep=1), models()) == (4, [3], 3)
    (project.root / "load.csv").unlink()
    assert "bit for bit" in project.run("reproduce", "--version", 2)
