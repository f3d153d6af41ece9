"""Tonight's forecast: the champion of its date, on input that is validated here, apart from training."""

import logging

import numpy as np
import pandas as pd

from informer.data import Schema, Table
from informer.errors import InformerError
from informer.model import Model, predict
from informer.settings import Settings
from pipeline.jobs.job import Job
from pipeline.promotion.decisions import Promotion
from pipeline.quality.rules import Expected
from pipeline.storage import snapshots
from pipeline.storage.forecasts import ForecastStore, Issued

logger = logging.getLogger(__name__)


def read_for(job: Job, schema: Schema, settings: Settings, tonight: Table | None = None) -> Table:
    """The source as a model reads it, with no more known-future rows than its horizon.

    How a file is spelled may change while a champion serves, so today's settings for that count too.
    `tonight` is the source as this job has read it already, which is used if the model agrees.
    """
    then, now = settings.data, job.params.settings.data
    data = then.changed(
        missing_values=then.missing_values + now.missing_values,
        encoding=now.encoding or then.encoding,
        decimal=now.decimal or then.decimal,
        day_first=then.day_first if now.day_first is None else now.day_first,
    )
    if tonight and (tonight.schema, now) == (schema, then):
        table = tonight
    else:
        table = job.source.read(data, job.params.as_of, like=schema)
    if not schema.future:
        return table
    stops = np.minimum(table.ends + settings.window.pred_len, table.starts[1:])
    return table.cut(table.starts[:-1], stops)


def champion_for(job: Job, promotion: Promotion) -> int:
    number = promotion.champion()
    if number and job.params.as_of:
        number = promotion.champion(before=job.cut_off(promotion.versions.reading(number)[0].clock))
    if number is None:
        when = (
            f" before {job.params.as_of}; `informer replay` runs past nights"
            if promotion.champion()
            else "; `informer run` makes one"
        )
        raise InformerError(f"{job.registry.name} had no champion{when}.")
    return number


def issue(job: Job, promotion: Promotion, tonight: Table | None = None) -> tuple[Issued, Table]:
    """The champion's forecast, from the store if it is there already."""
    number = champion_for(job, promotion)
    table = read_for(job, *promotion.versions.reading(number), tonight)
    store, digest = ForecastStore(job.project, job.registry.name), snapshots.digest(table)
    if current := store.current(table.last_time, number, digest):
        return current, table
    frame = checked_forecast(promotion.versions.model(number), table, promotion.expected(of=number))
    with promotion.locked():
        if champion_for(job, promotion) == number:
            return store.issue(frame, table.last_time, number, digest), table
    return issue(job, promotion, tonight)  # the champion changed meanwhile


def checked_forecast(model: Model, table: Table, expected: Expected) -> pd.DataFrame:

    from pipeline.quality.expectations import require_passed, validate

    require_passed(validate(table, model.shape.pred_len, expected, training=False))
    prediction = predict(model, table, skip_ended=True)
    for note in prediction.notes:
        logger.warning(note)
    return prediction.frame
