"""The leaderboard's Markdown table and its static page."""

import math
import os
import re
import urllib.parse
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from crml.board.records import FOLDER, Record, Score, read_records
from crml.board.scores import check_record
from crml.errors import CrmlError
from crml.kinds import Preset, all_kinds
from crml.system.outputs import write_whole

_PAGES = {"README.md": "table.md.jinja", "index.html": "page.html.jinja"}
_MARK = "written by crml leaderboard"
_MAX_CURVES = 8


class _Chart(NamedTuple):
    title: str
    ticks: list[tuple[float, str]]  # Positions run from 0 to 1.
    lines: list[tuple[int, list[tuple[float, float]]]]  # A row's rank from 0, and its points.


class _Ranking(NamedTuple):
    title: str
    rows: list[Record]
    charts: list[_Chart]


def _charts(rows: list[Record]) -> list[_Chart]:
    charts = []
    for title, first in rows[0].by_snr_db.items():
        places = {name: k / max(len(first) - 1, 1) for k, name in enumerate(first)}
        lines = [
            (
                rank,
                [
                    (places[name], value)
                    for name, value in row.by_snr_db.get(title, {}).items()
                    if value is not None and name in places
                ],
            )
            for rank, row in enumerate(rows[:_MAX_CURVES])
        ]
        if len(first) > 1:
            charts.append(
                _Chart(title, [(x, name) for name, x in places.items()][:: math.ceil(len(first) / 13)], lines)
            )
    return charts


def _rankings(preset: Preset, titles: list[str], records: list[Record]) -> list[_Ranking]:
    def sort_key(row: Record) -> list[float]:
        values = (row.scores[title].value if title in row.scores else None for title in titles)
        return [1 if value is None else -value for value in values]

    rankings, own = [], [row for row in records if row.track == preset.name]
    for version in sorted({row.generator_version for row in own}, reverse=True):
        for status in ("verified", "self-reported"):
            rows = [row for row in own if row.generator_version == version and row.status == status]
            if rows := sorted(rows, key=sort_key):
                title = status if rows[0].is_current else f"{status}, on the earlier generator version {version}"
                rankings.append(_Ranking(title, rows, _charts(rows)))
    return rankings


def _score_text(score: Score | None) -> str:
    if not score or score.value is None:
        return "-"
    return f"{score.value:.4f}" + (f" [{score.ci95[0]:.3f}, {score.ci95[1]:.3f}]" if score.ci95 else "")


def _markdown_text(text: str) -> str:
    """Spell punctuation as character references, which Markdown shows and never reads as markup."""
    return re.sub(r"[!-+/:-@\[-`{-~]|(?<=www)\.", lambda mark: f"&#{ord(mark[0])};", text, flags=re.IGNORECASE)


def _render(records: list[Record]) -> dict[str, str]:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crml.board"),
        autoescape=jinja2.select_autoescape(["html.jinja"]),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"score": _score_text, "text": _markdown_text}
    environment.filters["address"] = lambda link: urllib.parse.quote(link, safe=":/?#&=%+@,;")
    tracks: list[Any] = []
    for kind in all_kinds().values():
        for preset in (preset for preset in kind.presets if preset.track_entries):
            scored = {title for row in records if row.track == preset.name for title in row.scores}
            titles = [title for title in kind.scorer().headlines if title in scored]
            tracks.append((preset, titles, _rankings(preset, titles, records)))
    return {name: environment.get_template(file).render(tracks=tracks, mark=_MARK) for name, file in _PAGES.items()}


def leaderboard(*, folder: str | os.PathLike[str] = FOLDER, check: bool = False) -> str:
    """Write the table and the page from the submissions. With `check`, write nothing and score every row again.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     message = leaderboard(folder=folder)
    ...     print(sorted(os.listdir(folder)))
    ['README.md', 'index.html']
    """
    root = Path(folder)
    records = read_records(root)
    pages = _render(records)
    old = {name: (root / name).read_text("utf-8", "replace") for name in pages if (root / name).exists()}
    if check:
        scored = sum(check_record(root, record) for record in records)
        if stale := [name for name in pages if old.get(name) != pages[name]]:
            raise CrmlError(f"{root / stale[0]} is out of date; run crml leaderboard")
        return (
            f"Scored {scored} rows again; {len(records) - scored} more are bundled baselines or of an earlier "
            "generator version. The pages are current."
        )
    if foreign := [name for name, text in old.items() if _MARK not in text]:
        raise CrmlError(f"{root / foreign[0]} is not the leaderboard's; move it, or choose another --folder")
    for name, text in pages.items():
        write_whole(root / name, text.encode())
    return f"Wrote {' and '.join(str(root / name) for name in pages)}, with {len(records)} rows."
