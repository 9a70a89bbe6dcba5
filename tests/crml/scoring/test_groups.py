import numpy as np
import pytest

import crml
from crml.dataset.columns import Column
from crml.scoring.groups import group_by, group_by_edges
from tests.captures import noise, write_sigmf
from tests.predictions import true_rows


@pytest.mark.parametrize(
    ("column", "values", "sizes"),
    [
        (Column("x", "float64", ""), [np.nan, 3, np.inf, 3], {"3": 2, "inf": 1}),
        (Column("x", "float64", ""), [np.nan] * 3, {}),
        (Column("x", "float64", ""), [np.nan, *range(50)], {f"{k} to {k + 5}": 5 for k in range(0, 50, 5)}),
        (Column("x", "string", ""), ["", "none", "a", ""], {"a": 1, "none": 1}),
    ],
)
def test_a_missing_value_is_in_no_group(column, values, sizes):
    labels = crml.Entries([Column("id", "int64", ""), column], {"id": np.arange(len(values)), "x": np.array(values)})
    assert group_by(labels, "x")[1].sizes() == sizes


def test_a_missing_value_lies_between_no_edges():
    assert group_by_edges(np.array([np.nan, -1, 5, 20]), (0, 10)).sizes() == {"under 0": 1, "0 to 10": 1, "10 up": 1}


@pytest.mark.parametrize("samples", [1200, 16_384])
def test_an_import_without_snrs_has_no_snr_groups(samples, tmp_path, caplog):
    note = {"core:sample_start": 0, "core:sample_count": 2**15, "core:label": "BPSK"}
    edges = {"core:freq_lower_edge": 40e3, "core:freq_upper_edge": 160e3}
    write_sigmf(tmp_path / "source/a", 0.1 * noise(2**15), annotations=[note | edges])
    data = crml.import_(tmp_path / "source", from_="sigmf", samples=samples, out=tmp_path / "data", progress=False)
    rows = true_rows(crml.load(data))
    with caplog.at_level("INFO", "crml"):
        report = crml.score(rows, data=data, by=["symbol_rate_hz", "condition"], against=rows, png=tmp_path / "a.png")
    assert report["joint"]["mAP"] == pytest.approx(1)
    assert report["by_snr_db"] == report["by_symbol_rate_hz"] == report["by_condition"] == {}
    assert "nan" not in str(report)
    assert "have no snr_db" in caplog.text
