"""What the rows hold of each class's emitters, beside what the recipe's tables asked for."""

import numpy as np

from crml.dataset.entries import Entries
from crml.recipes.recipe import Recipe
from crml.recipes.tables import table_classes

_HEADER = ("class", "emitters in an entry", "asked", "bursts of an emitter", "asked", "cut boxes")


def _asked(recipe: Recipe | None, name: str) -> tuple[str, str]:
    """Return the mean count of a class's emitters, with empty entries, and its tables' `bursts`."""
    if recipe is None or not recipe["emitter"] or recipe["placement"] == "packed":
        return "", ""
    count, bursts = 0.0, dict[str, None]()
    for table, keys in recipe["emitter"].as_dict().items():
        if name in (classes := table_classes(table, keys)):
            share = np.average(np.equal(classes, name), weights=keys["waveform"].weights) if len(classes) > 1 else 1
            count += share * (keys["count"].mean if "count" in keys else 1)
            asked = keys.get("bursts", recipe["bursts"])
            bursts[f"{asked.low:g}" if asked.low == asked.high else f"{asked.low:g} to {asked.high:g}"] = None
    return f"{count * (1 - recipe['empty_fraction']):.2f}", " or ".join(bursts)


def delivery_table(entries: Entries, recipe: Recipe | None) -> str:
    """Return a line for each class. Counts are means over all the entries, the empty ones too."""
    signals, rows = entries.signals, list[tuple[str, ...]]([_HEADER])
    emitters = np.column_stack([entries.signal_rows, signals["emitter_id"]])
    for label, name in enumerate(entries.classes["modulation"]):
        is_own, (asked_count, asked_bursts) = signals["modulation"] == label, _asked(recipe, name)
        bursts = np.unique(emitters[is_own], axis=0, return_counts=True)[1]
        sent, cut = "", ""
        if len(bursts):
            sent = f"{bursts.mean():.2f} ({bursts.min()} to {bursts.max()})"
            cut = f"{np.mean(signals['visible_fraction'][is_own] < 1):.1%}"
        rows.append((name, f"{len(bursts) / len(entries):.2f}", asked_count, sent, asked_bursts, cut))
    columns = [cells for cells in zip(*rows, strict=True) if any(cells[1:])]
    padded = ([cell.ljust(max(map(len, cells))) for cell in cells] for cells in columns)
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*padded, strict=True))
