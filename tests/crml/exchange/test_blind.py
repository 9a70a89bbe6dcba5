import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import crml
from tests.helpers import peak_megabytes
from tests.predictions import true_rows

SEED = 2**127 + 12345


def seal(tmp_path, preset, entries, **options):
    sealed = crml.generate(
        preset, entries=entries, splits="test", seed=SEED, out=tmp_path / "sealed", progress=False, **options
    )
    blind = crml.load(crml.export(sealed, to="blind", out=tmp_path / "blind", progress=False))
    source = crml.load(sealed)
    positions = {row.tobytes(): k for k, row in enumerate(source["iq"][:, 0, :4])}
    return blind, source[[positions[row.tobytes()] for row in blind["iq"][:, 0, :4]]]


def test_neither_id_nor_position_predicts_class_or_snr(tmp_path):
    blind, hidden = seal(tmp_path, "cwt12", 6240)
    assert sorted(hidden["id"]) == list(range(6240))
    for label in (hidden["label"], hidden["snr_db"]):
        for number in (blind["id"], np.arange(6240)):
            for clue in (
                number % 12,
                number // 12 % 26,
                number % 10,
                stats.rankdata(number) * 12 // 6241,
                np.roll(label, 1),
            ):
                assert stats.chi2_contingency(stats.contingency.crosstab(clue, label).count).pvalue > 1e-4
    names = np.array(hidden.classes["label"])
    assert crml.score({"id": blind["id"], "label": names[hidden["label"]]}, data=tmp_path / "sealed")["accuracy"] == 1
    assert crml.score({"id": blind["id"], "label": names[blind["id"] % 12]}, data=tmp_path / "sealed")["accuracy"] < 0.1


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_a_blind_folder_holds_only_inputs_and_scores_through_its_source(format, tmp_path, load_dataset, small_shards):
    blind, hidden = seal(tmp_path, "crml23", 120, format=format)
    assert load_dataset(tmp_path / "blind")["test"].column_names == ["id", "iq", "sample_rate_hz"]
    everything = b"".join(path.name.encode() + path.read_bytes() for path in (tmp_path / "blind").iterdir())
    assert str(SEED).encode() not in everything
    assert hidden["data_id"][0].encode() not in everything
    assert crml.verify(tmp_path / "blind").entries == 120
    rows = true_rows(hidden) | {"id": blind["id"][hidden.signal_rows]}
    assert crml.score(rows, data=tmp_path / "sealed")["joint"]["mAP"] == pytest.approx(1)
    with pytest.raises(crml.CrmlError, match="blind export"):
        crml.score(rows, data=tmp_path / "blind")
    crml.generate(entries=130, splits="test", seed=SEED, out=tmp_path / "sealed", format=format, progress=False)
    with pytest.raises(crml.CrmlError, match="not from its blind export"):
        crml.score(rows, data=tmp_path / "sealed")


def test_an_export_replaces_no_data_unasked(tmp_path):
    seal(tmp_path, "crml23", 10)
    crml.generate(entries=10, out=tmp_path / "other", progress=False)
    with pytest.raises(crml.CrmlError, match="is an input"):
        crml.export(tmp_path / "sealed", to="blind", out=tmp_path / "sealed", overwrite=True)
    with pytest.raises(crml.CrmlError, match="another dataset"):
        crml.export(tmp_path / "sealed", to="blind", out=tmp_path / "other")
    assert crml.export(tmp_path / "sealed", to="blind", out=tmp_path / "blind").written == 0


def test_memory_does_not_grow_with_the_split(tmp_path):
    for entries in (15_000, 45_000):  # 140 and 430 MB.
        crml.generate(entries=entries, splits="test", format="parquet", out=tmp_path / str(entries), progress=False)
    small, large = (
        peak_megabytes(f"crml.export('{n}', to='blind', out='blind', jobs=1, overwrite=True)", tmp_path)
        for n in (15_000, 45_000)
    )
    assert large < small + 120


def test_a_users_waveform_is_exported_by_a_process_that_does_not_know_it(tmp_path):
    code = """
import sys, numpy as np, crml
crml.waveform("drifting")(lambda count, random: np.exp(0.2j * np.cumsum(random.normal(count))))
crml.generate(set={"classes": ["drifting"]}, entries=3, splits="test", out=sys.argv[1], progress=False)
"""
    subprocess.run([sys.executable, "-c", code, tmp_path / "sealed"], check=True)
    blind = crml.load(crml.export(tmp_path / "sealed", to="blind", out=tmp_path / "blind", progress=False))
    assert sorted(blind["iq"][:, 0, 0]) == sorted(crml.load(tmp_path / "sealed")["iq"][:, 0, 0])
