"""Chooses how far back a model reads, from the data's seasons and length."""

from informer.errors import InformerError
from informer.method import Shape
from informer.settings import Settings
from informer.split import Split
from informer.windows import Windows

RIDGE_STEPS = 336
MOST_STEPS = 1344


def choose_window(settings: Settings, windows: Windows, split: Split) -> Shape:
    window, preset, season = settings.window, settings.model.preset, windows.scaler.season
    pred_len = window.pred_len
    lengths = split.train.ends - split.train.starts
    validated = sorted(lengths[split.validation.ends > split.validation.starts], reverse=True)
    typical = int(validated[len(validated) // 2])
    seq_len = window.seq_len or _ideal(preset, season, pred_len)
    if window.seq_len is None:  # short data gets a smaller look-back, in whole seasons if it can
        room = max(1, (typical - pred_len) // 3, min(season, (typical - pred_len) // 2))
        seq_len = min(seq_len, room // season * season or room)
    elif lengths.max() < seq_len + pred_len:
        raise InformerError(
            f"window.seq_len {seq_len} and window.pred_len {pred_len} need {seq_len + pred_len} "
            f"training rows, and {lengths.max()} were found; add history, or lower either."
        )
    while not all(
        windows.trainable(part, seq_len, pred_len).any() for part in (split.train, split.validation)
    ):
        if window.seq_len or seq_len == 1:
            raise InformerError(
                f"Long gaps leave no window of {seq_len} + {pred_len} steps to train or validate "
                "on; lower window.seq_len or window.pred_len, or set a coarser data.freq."
            )
        seq_len //= 2
    usual_label = seq_len // 2 if preset == "paper" else max(1, seq_len // 28)
    label_len = usual_label if window.label_len is None else min(window.label_len, seq_len)
    marks = windows.table.schema.clock.marks(windows.table.times[:1], settings.model.embed)
    sizes = (windows.n_targets, len(windows.values), windows.n_known, marks.shape[1])
    return Shape(seq_len, label_len, pred_len, season, *sizes)


def _ideal(preset: str, season: int, pred_len: int) -> int:
    if preset == "default":
        least = min(max(4 * pred_len, 112), 672)  # where seasons are short, or there are none
        return min(max(28 * season, least), max(MOST_STEPS, 2 * season))
    return {"paper": 96, "ridge": RIDGE_STEPS}.get(preset, max(4 * season, 24))
