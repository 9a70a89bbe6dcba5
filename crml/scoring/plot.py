"""Plots of a report: each breakdown with its intervals, and the confusion matrix."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crml.scoring.report import Report, Table, tables_of


class _Panel(NamedTuple):
    title: str
    rows: Table
    is_difference: bool = False


def _plot_table(axes: Axes, title: str, rows: Table) -> None:
    is_ordered = all(name[-1].isdecimal() and name.lstrip("-")[0].isdecimal() for name in rows)
    for column in next(iter(rows.values())):
        values = np.array([cells[column].value for cells in rows.values()], float)
        lows, highs = np.array([cells[column].ci95 or (None, None) for cells in rows.values()], float).T
        color = "C1" if column == "joint" else "C0"
        axes.plot(
            values, "o-" if is_ordered else "o", color=color, markersize=4, label=column or "accuracy", clip_on=False
        )
        axes.vlines(range(len(rows)), lows, highs, color=color, linewidth=1.5 if column == "joint" else 3, alpha=0.7)
    step = -(-len(rows) // 14)
    rotation = 45 if max(map(len, rows)) > 4 else 0
    axes.set_xticks(range(0, len(rows), step), list(rows)[::step], rotation=rotation, size=8)
    axes.set(xlabel=title.removeprefix("by_"), ylabel=("mAP" if title else "score") if column else "accuracy")
    axes.grid(alpha=0.3)
    if column:
        axes.legend()


def _has_values(rows: Table) -> bool:
    return any(cell.value is not None for cells in rows.values() for cell in cells.values())


def plot_report(report: Report) -> Figure:
    panels = [_Panel(title, rows) for title, rows in tables_of(report).items() if title and _has_values(rows)]
    panels = panels or [_Panel("", tables_of(report)[""])]
    if "against" in report:
        differences = tables_of(report["against"])
        title = "by_snr_db" if "by_snr_db" in differences else ""
        panels.append(_Panel(title, differences[title], is_difference=True))
    count = len(panels) + 1 if "confusion" in report else len(panels)
    shape = (-(-count // 3), min(count, 3))
    figure = Figure(figsize=(4.6 * shape[1], 4 * shape[0]), layout="constrained")
    for k, (title, rows, is_difference) in enumerate(panels):
        axes = figure.add_subplot(*shape, k + 1)
        _plot_table(axes, title, rows)
        if is_difference:
            axes.axhline(0, color="0.3", linewidth=0.8)
            axes.set_title("Less the other predictions", size=10)
        else:
            axes.set_ylim(0, 1)
    if "confusion" in report:
        axes, counts, names = figure.add_subplot(*shape, count), np.array(report["confusion"]), report["classes"]
        figure.colorbar(axes.imshow(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), "Blues", vmin=0, vmax=1))
        axes.set_xticks(range(len(names)), names, rotation=90, size=8)
        axes.set_yticks(range(len(names)), names, size=8)
        axes.set(xlabel="predicted", ylabel="true")
        axes.set_title("Shares of the entries that had a row", size=10)
    return figure
