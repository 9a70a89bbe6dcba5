"""Entries in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from crml.dataset.columns import Column
from crml.dataset.entries import Entries
from crml.errors import CrmlError, whole_number
from crml.kinds import SeparableRenderer
from crml.kinds.selection import RecipeFile, select_recipe
from crml.kinds.source import MAX_ID, Source, renderer_of

MAX_BYTES = 2**34


def simulate(
    preset: str | None = None,
    *,
    recipe: RecipeFile | None = None,
    set: Mapping[str, Any] | None = None,
    entries: int = 1,
    seed: int = 0,
    split: str = "train",
    first_id: int = 0,
    clean_signals: bool = False,
) -> Entries:
    """Return the rows that `generate` would write to `split`, from `first_id` on. The limit is 16 GiB of them.

    `clean_signals` adds the per-signal column `signal_iq`: each signal alone, as received, without the noise.

    >>> batch = simulate("crml23", entries=8, set={"snr_db": 10})
    >>> batch["iq"].shape, batch.classes["modulation"]
    ((8, 2, 1200), ('BPSK', 'QPSK', '8PSK', '16QAM', '64QAM'))
    """
    source = Source(select_recipe(preset, recipe, set)[1], seed, split)
    count = whole_number(entries, "entries in memory", 1, MAX_BYTES // source.entry_bytes)
    ids = whole_number(first_id, "first_id", 0, MAX_ID) + np.arange(count)
    batch = source.render(ids)
    if not clean_signals:
        return batch
    renderer = renderer_of(source.recipe)
    if not isinstance(renderer, SeparableRenderer):
        raise CrmlError(f"{source.recipe.kind} entries have no separate signals; leave out clean_signals")
    if batch.offsets[-1] * batch["iq"][0].nbytes > MAX_BYTES:
        raise CrmlError(f"the {batch.offsets[-1]:,} clean signals would take over 16 GiB; ask for fewer entries")
    column = Column("signal_iq", "float32", shape=batch["iq"].shape[1:], per_signal=True)
    values = {**batch.arrays, column.name: renderer.render_signals(source.stream, ids)}
    return Entries((*batch.columns, column), values, batch.offsets)
