"""A table's rows as the user gave them, with what has been worked out about each so far."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from informer.data.table import Flags
from informer.reading.stamps import Stamps


@dataclass(frozen=True)
class Records:
    body: pd.DataFrame  # the cells, without the time columns and those that are ignored
    time_column: tuple[str, ...]
    stamps: Stamps
    ids: pd.Series  # the name of each row's series; empty text in a wide table
    before_cutoff: Flags
    id_column: tuple[str, ...] = ()
    cutoff: pd.Timestamp | None = None

    @property
    def times(self) -> pd.DatetimeIndex:
        return self.stamps.times

    def without_later_rows(self) -> Self:
        kept = self.before_cutoff
        if kept.all():
            return self
        return replace(
            self,
            body=self.body[kept],
            stamps=replace(self.stamps, times=self.times[kept]),
            ids=self.ids[kept],
            before_cutoff=kept[kept],
        )
