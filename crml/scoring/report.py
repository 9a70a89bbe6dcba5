"""A report of scores, and how it prints."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias


class Estimate(NamedTuple):
    value: float | None  # None where there is no truth.
    ci95: list[float] | None


Table: TypeAlias = dict[str, dict[str, Estimate]]  # By row, then by column.
_NOT_FIGURES = (
    "ci95",
    "group_sizes",
    "against",
    "data_id",
    "entries",
    "rows",
    "entries_without_rows",
    "confusion",
    "classes",
)


def _leaves(tree: Any, intervals: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    if not isinstance(tree, Mapping):
        yield path, tree, intervals
        return
    for name, item in tree.items():
        if path or name not in _NOT_FIGURES:
            yield from _leaves(item, (intervals or {}).get(name), (*path, name))


def tables_of(report: Mapping[str, Any]) -> dict[str, Table]:
    """Arrange the figures as `tables[title][row][column]`, each with its interval if it has one."""
    tables: dict[str, Table] = {}
    for path, value, interval in _leaves(report, report["ci95"]):
        if path[0].startswith("by_"):  # by_snr_db/12/joint, or by_snr_db/12
            title, row, column = path[0], path[1], path[2] if path[2:] else ""
        elif len(path) == 3:  # joint/by_class/BPSK
            column, title, row = path
        else:  # joint/mAP, or accuracy
            title, row, column = "", path[-1], path[0] if path[1:] else ""
        tables.setdefault(title, {}).setdefault(row, {})[column] = Estimate(value, interval)
    return tables


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows).strip("\n")


def _text(report: Mapping[str, Any], sign: str) -> list[str]:
    def cell(value: float | None, interval: list[float] | None) -> str:
        brackets = f" [{interval[0]:{sign}.3f}, {interval[1]:{sign}.3f}]" if interval else ""
        return "-" if value is None else f"{value:{sign}.4f}{brackets}"

    blocks = []
    for title, rows in tables_of(report).items():
        columns = list(next(iter(rows.values())))
        lines = [[row, *(cell(*cells[column]) for column in columns)] for row, cells in rows.items()]
        if sizes := report.get("group_sizes", {}).get(title):
            columns, lines = [*columns, "size"], [[*line, f"{sizes[line[0]]:,}"] for line in lines]
        blocks.append(aligned([[title.replace("by_", "by ", 1), *columns], *lines]))
    return blocks


class Report(dict[str, Any]):
    """The object that `crml score --json` prints. `print(report)` shows it as tables."""

    def __str__(self) -> str:
        head = (
            f"{self['rows']:,} rows for {self['entries']:,} entries, of which {self['entries_without_rows']:,} had "
            "no row. Brackets are 95 % intervals."
        )
        blocks = [head, *_text(self, "")]
        if "confusion" in self:
            counts = [[name, *map(str, row)] for name, row in zip(self["classes"], self["confusion"], strict=True)]
            blocks.append(aligned([["true \\ predicted", *self["classes"]], *counts]))
        if "against" in self:
            blocks += ["These predictions less the other ones, on the same resamples:", *_text(self["against"], "+")]
        return "\n\n".join(blocks)
