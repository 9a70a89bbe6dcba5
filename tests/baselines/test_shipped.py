"""The shipped weights, and what is published about them."""

import hashlib
import json
from pathlib import Path

import pytest

from benchmarks.baselines.drift import FIGURES, slice_figures
from benchmarks.baselines.plan import SHIPPED
from crml.board.records import read_records
from crml_baselines.card import model_card
from crml_baselines.catalog import MODELS
from crml_baselines.shipped import FOLDER
from crml_baselines.weight_files import read_provenance

ROOT = Path(__file__).parents[2]


def test_every_model_ships_and_all_together_are_under_20_mb():
    assert {baseline.model for baseline in SHIPPED.values()} == set(MODELS)
    assert set(FOLDER.iterdir()) == {baseline.shipped for baseline in SHIPPED.values()}
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 20e6


@pytest.mark.parametrize("name", SHIPPED)
def test_scores_have_not_drifted(name):
    """The tolerance covers processors that predict in float32, where the figures were taken in bfloat16."""
    assert slice_figures(SHIPPED[name]) == pytest.approx(json.loads(FIGURES.read_text())[name], abs=0.01)


@pytest.mark.parametrize("name", SHIPPED)
def test_the_card_and_the_rows_are_those_of_the_shipped_weights(name):
    baseline = SHIPPED[name]
    assert (ROOT / f"cards/models/{name}.md").read_text("utf-8") == model_card(read_provenance(baseline.shipped), name)
    digest = hashlib.sha256(baseline.shipped.read_bytes()).hexdigest()
    rows = [row for row in read_records(ROOT / "benchmarks/leaderboard") if row.weights_sha256 == digest]
    assert {row.track for row in rows if row.is_current} == set(baseline.tracks)


def test_every_current_bundled_row_is_of_shipped_weights():
    digests = {hashlib.sha256(baseline.shipped.read_bytes()).hexdigest() for baseline in SHIPPED.values()}
    rows = [row for row in read_records(ROOT / "benchmarks/leaderboard") if row.is_current]
    assert [row.path for row in rows if not row.keeps_predictions and row.weights_sha256 not in digests] == []
