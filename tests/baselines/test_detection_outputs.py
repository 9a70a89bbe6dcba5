import json

import numpy as np
import pytest
import sigmf

import crml
from tests.captures import auxi_chunk, chunk, noise, psk, stored_as, wav_head, write_sigmf
from tests.helpers import snapshot

SAMPLES = 0.05 * (psk(2**15, 6000, 26_000, center=0.15, period=16, esn0_db=20) + noise(2**15))
MINE = {"core:sample_start": 10, "core:sample_count": 99, "core:label": "mine", "core:comment": "by ear"}


def edges(low_hz, high_hz):
    return {"core:freq_lower_edge": low_hz, "core:freq_upper_edge": high_hz}


def edit(meta, change):
    change(metadata := json.loads(meta.read_text()))
    meta.write_text(json.dumps(metadata))


def labels(meta):
    return [note["core:label"] for note in json.loads(meta.read_text())["annotations"]]


@pytest.fixture
def raw(tmp_path):
    (path := tmp_path / "a_1Msps.cs16").write_bytes(stored_as(SAMPLES, "<i2"))
    return path


def test_a_tuning_makes_frequencies_absolute(tmp_path):
    content = stored_as(SAMPLES, "<i2")
    data = chunk(b"data", content[:4000]) + chunk(b"data", content[4000:])
    (path := tmp_path / "a.wav").write_bytes(wav_head(len(data), auxi_chunk(100_000_000)) + data)
    for given, tuning_hz in ((None, 100e6), (7e6, 7e6)):
        signals = crml.detect(path, sigmf=tmp_path / "a", center_frequency_hz=given)
        assert (
            signals[0]["frequency_hz"]
            == tuning_hz + signals[0]["center_hz"]
            == pytest.approx(tuning_hz + 150e3, abs=2e3)
        )
        assert "frequency_hz" in str(signals)
        (written := sigmf.fromfile(tmp_path / "a.sigmf-meta")).validate()
        assert written.get_captures()[0]["core:frequency"] == tuning_hz
        np.testing.assert_allclose(written.read_samples(), SAMPLES, atol=1e-4)
    assert crml.detect(path, sigmf=tmp_path / "a")[0]["frequency_hz"] == pytest.approx(7.15e6, abs=2e3)


def test_only_its_own_unedited_files_are_replaced_unasked(raw, tmp_path):
    outputs = {"png": tmp_path / "a.png", "sigmf": tmp_path / "elsewhere/a.sigmf-meta"}
    for _ in range(2):
        crml.detect(raw, **outputs)
    assert labels(outputs["sigmf"]) == ["BPSK"]
    outputs["png"].write_bytes(b"a photograph")
    edit(outputs["sigmf"], lambda metadata: metadata["annotations"].clear())
    before = snapshot(tmp_path)
    for option, path in outputs.items():
        with pytest.raises(crml.CrmlError, match="--overwrite"):
            crml.detect(raw, **{option: path})
    assert snapshot(tmp_path) == before


def test_a_sidecar_is_an_input(raw):
    (sidecar := raw.with_suffix(".TXT")).write_text("sample_rate=500000")
    with pytest.raises(crml.CrmlError, match="never changed"):
        crml.detect(raw.rename(raw.with_suffix(".C16")), png=sidecar, overwrite=True)


def test_a_users_annotations_and_frequency_outlast_every_run(raw, tmp_path):
    def annotate(metadata):
        metadata["captures"][0]["core:frequency"] = 433e6
        metadata["global"]["core:author"] = "me"
        metadata["annotations"][0] |= {"core:label": "mended", **edges(433.11e6, 433.19e6)}
        metadata["annotations"].append(MINE)

    crml.detect(raw, sigmf=(meta := tmp_path / "a.sigmf-meta"))
    edit(meta, annotate)
    before = json.loads(meta.read_text())
    for overwrite in (True, False):
        assert crml.detect(raw, sigmf=meta, overwrite=overwrite)[0]["frequency_hz"] == pytest.approx(433.15e6, abs=2e3)
        after = json.loads(meta.read_text())
        assert (after["annotations"], after["captures"]) == (before["annotations"][::-1], before["captures"])
        assert after["global"]["core:author"] == "me"
    (other := tmp_path / "b_1Msps.cs16").write_bytes(stored_as(SAMPLES[::-1], "<i2"))
    with pytest.raises(crml.CrmlError, match="another recording"):
        crml.detect(other, sigmf=meta, overwrite=True)
    meta.write_text(meta.read_text()[:-9])
    with pytest.raises(crml.CrmlError, match="mend it"):
        crml.detect(raw, sigmf=meta, overwrite=True)


def test_another_recording_does_not_inherit_a_frequency(raw, tmp_path):
    crml.detect(raw, sigmf=tmp_path / "a", center_frequency_hz=433e6)
    assert crml.detect(raw.rename(tmp_path / "b_1Msps.cs16"), sigmf=tmp_path / "a")[0]["frequency_hz"] is None


def test_the_recordings_annotations_are_copied_once_and_move_with_the_tuning(tmp_path):
    source = write_sigmf(tmp_path / "a", SAMPLES, annotations=[MINE | edges(-2e3, 2e3)])
    for _ in range(2):
        crml.detect(source, sigmf=(meta := tmp_path / "b.sigmf-meta"), center_frequency_hz=100e6)
    assert labels(meta) == ["mine", "BPSK"]
    assert sigmf.fromfile(meta).get_annotations()[0] == MINE | edges(99.998e6, 100.002e6)


def test_annotations_that_were_saved_as_utf_16_are_kept(raw, tmp_path):
    crml.detect(raw, sigmf=(meta := tmp_path / "a.sigmf-meta"))
    edit(meta, lambda metadata: metadata["annotations"].append(MINE))
    meta.write_text(meta.read_text(), "utf-16")
    crml.detect(raw, sigmf=meta, overwrite=True)
    assert labels(meta) == ["mine", "BPSK"]
