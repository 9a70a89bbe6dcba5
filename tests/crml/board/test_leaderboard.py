import dataclasses
import hashlib
import json
import shutil
from html.parser import HTMLParser

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import crml
from crml.api.truth import track_truth
from crml.kinds import RowChange, all_kinds
from tests.helpers import snapshot
from tests.predictions import noisy_rows

ABOUT = {"track": "crml23", "who": "A lab", "what": "A test", "link": "https://example.org/a_(b)", "parameters": 1200}
ABOUT |= {"training_data": "none", "training_time": "0 s", "device": "CPU"}


def rows_for(truth, error=0.08):
    return pd.DataFrame({**noisy_rows(truth, error=error, copies=0.3), "data_id": truth["data_id"][0]})


@pytest.fixture(scope="module")
def track():
    return track_truth("crml23").labels


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def pages(folder):
    markdown = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).render((folder / "README.md").read_text("utf-8"))
    )
    return Page(markdown), Page((folder / "index.html").read_text("utf-8"))


def test_rows_are_scored_ranked_and_verified_ones_kept_apart(track, tmp_path, run):
    board = tmp_path / "benchmarks/leaderboard"
    board.mkdir(parents=True)
    rows_for(track, 0.2).to_csv(tmp_path / "p.csv")
    options = [part for name, value in ABOUT.items() for part in ("--" + name.replace("_", "-"), value)]
    assert run("submit", "p.csv", "--name", "Coarse", *options).returncode == 0
    crml.submit(rows_for(track, 0.02), name="Fine", folder=board, **ABOUT)
    sealed = crml.generate(entries=10_000, splits="test", seed="random", out=tmp_path / "sealed", progress=False)
    crml.submit(rows_for(crml.load(sealed), 0.3), name="Sealed", folder=board, sealed=sealed, **ABOUT)
    with pytest.raises(crml.CrmlError, match="blind export's ids"):
        crml.submit(rows_for(track).drop(columns="data_id"), name="Mixed up", folder=board, sealed=sealed, **ABOUT)
    for page in pages(board):
        assert page.tags.count("table") == 2
        assert page.text.index("Sealed") < page.text.index("Fine") < page.text.index("Coarse")
        assert f"{crml.score(tmp_path / 'p.csv', track='crml23')['joint']['mAP']:.4f}" in page.text
    assert "Scored 3 rows again" in run("leaderboard", "--check").stdout


def test_the_check_fails_on_a_changed_score_or_a_stale_page(track, tmp_path):
    path = crml.submit(rows_for(track), name="A", folder=tmp_path, **ABOUT)
    honest = path.read_text()
    path.write_text(honest.replace("A lab", "B lab"))
    with pytest.raises(crml.CrmlError, match="out of date"):
        crml.leaderboard(folder=tmp_path, check=True)
    record = json.loads(honest)
    record["scores"]["joint mAP"]["value"] += 0.001
    path.write_text(json.dumps(record))
    crml.leaderboard(folder=tmp_path)
    with pytest.raises(crml.CrmlError, match="do not give"):
        crml.leaderboard(folder=tmp_path, check=True)


def test_a_submitters_text_stays_text(track, tmp_path):
    text = "<b>x</b> | *a* _b_ `c` [d](e) ![f](g) ~~h~~ &amp; \\ \"'> {{ 1 }} ../é"
    shapes = []
    for words in ("plain", text):
        folder = tmp_path / str(len(words))
        folder.mkdir()
        fields = dict.fromkeys(("name", "who", "what", "training_data", "training_time", "device", "command"), words)
        crml.submit(rows_for(track), folder=folder, weights=__file__, **ABOUT | fields)
        assert all(page.text.count(words) >= 7 for page in pages(folder))
        shapes.append([page.tags for page in pages(folder)])
    assert shapes[0] == shapes[1]


def test_a_bundled_baseline_keeps_a_hash_and_no_predictions(track, tmp_path):
    (tmp_path / "weights").write_bytes(b"123")
    path = crml.submit(
        rows_for(track), name="A", folder=tmp_path, weights=tmp_path / "weights", command="make a", **ABOUT
    )
    assert json.loads(path.read_text())["weights_sha256"] == hashlib.sha256(b"123").hexdigest()
    assert list(path.parent.iterdir()) == [path]


def test_a_bad_submission_changes_nothing(track, tmp_path):
    rows, board = rows_for(track), tmp_path / "board"
    board.mkdir()
    crml.submit(rows, name="Taken", folder=board, **ABOUT)
    public = crml.generate(entries=10, splits="test", out=tmp_path / "public", progress=False)
    before = snapshot(board)
    for given, change, cause in [
        (rows.drop(columns="data_id"), {}, "no column 'data_id'"),
        (rows, {"track": "crml23-awgn"}, "other data"),
        (rows, {"name": "taken"}, "already holds"),
        (rows, {"link": "javascript:void(0)"}, "http"),
        (rows, {"who": "two\nlines"}, "one line"),
        (rows, {"parameters": -1}, "parameters"),
        (rows, {"command": "x"}, "both"),
        (rows, {"sealed": public}, "not a sealed round"),
    ]:
        with pytest.raises(crml.CrmlError, match=cause):
            crml.submit(given, folder=board, **{"name": "New", **ABOUT, **change})
    assert snapshot(board) == before


def test_somebody_elses_readme_is_not_replaced(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(crml.CrmlError, match="not the leaderboard's"):
        crml.leaderboard(folder=tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"


def test_a_row_that_was_edited_into_a_verified_one_fails_the_check(track, tmp_path):
    path = crml.submit(rows_for(track), name="A", folder=tmp_path, weights=__file__, command="make a", **ABOUT)
    record = json.loads(path.read_text()) | {"sealed_seed": "1" * 30}
    path.unlink()
    for change, cause in [
        ({"scores": {"joint mAP": {"value": 1.5, "ci95": None}}}, "<= 1"),
        ({"by_snr_db": {"joint mAP": {"12": -1}}}, ">= 0"),
        ({"scores": {"joint mAP": {"value": 0.5, "ci95": [0.6, 0.4]}}}, "backward"),
        ({"generator_version": 0}, ">= 1"),
        ({}, "no predictions"),
    ]:
        path.with_name("a-verified.json").write_text(json.dumps(record | change))
        with pytest.raises(crml.CrmlError, match=cause):
            crml.leaderboard(folder=tmp_path, check=True)


def test_rows_stay_under_their_version_when_a_track_changes(tmp_path, small_presets, monkeypatch):
    old = crml.submit(rows_for(track_truth("crml23").labels, 0.02), name="Model", folder=tmp_path, **ABOUT)
    changed = dataclasses.replace(all_kinds()["scenes"], row_changes=(RowChange(2, lambda recipe: True),))
    monkeypatch.setitem(all_kinds(), "scenes", changed)
    new = crml.submit(rows_for(track_truth("crml23").labels, 0.2), name="Model", folder=tmp_path, **ABOUT)
    assert "Scored 1 rows again; 1 more" in crml.leaderboard(folder=tmp_path, check=True)
    for page in pages(tmp_path):
        assert page.tags.count("table") == 2
        assert page.text.count("on the earlier generator version 1") == 1
    shutil.copyfile(new.with_suffix(".parquet"), old.with_suffix(".parquet"))
    with pytest.raises(crml.CrmlError, match="other data"):
        crml.leaderboard(folder=tmp_path, check=True)
