import struct

import numpy as np
import pytest
import soundfile

from crml import CrmlError
from crml.recordings.opening import open_recording
from tests.captures import auxi_chunk, chunk, noise, stored_as, wav_head

SAMPLES = 0.1 * noise(3000)
DATA = stored_as(SAMPLES, "<i2")
TAGS = chunk(b"odd ", b"abc") + chunk(b"LIST", b"INFO")


def opened(path, content):
    path.write_bytes(content)
    with open_recording(path) as recording:
        return recording


def assert_whole(recording):
    pieces = [recording.read(*span) for span in ((0, 5), (5, 1234), (1234, recording.n_samples))]
    np.testing.assert_allclose(np.concatenate(pieces), SAMPLES, atol=2**-15)


@pytest.mark.parametrize("after", [b"", TAGS], ids=["bare", "tagged"])
@pytest.mark.parametrize("form", ["wrapped", "RF64"])
def test_ten_minutes_are_ten_minutes(form, after, tmp_path, caplog):
    size = 600 * 2_400_000 * 4
    if form == "RF64":
        lengths = chunk(b"ds64", struct.pack("<QQQI", size + 72 + len(after), size, size // 4, 0))
        head = b"RF64\xff\xff\xff\xff" + wav_head(0, lengths, 2_400_000)[8:] + b"data\xff\xff\xff\xff"
    else:
        head = wav_head((size + 8) % 2**32, rate=2_400_000) + b"data" + struct.pack("<I", size % 2**32)
    with (tmp_path / "a.wav").open("wb") as file:  # It is sparse, and takes no room.
        file.write(head)
        file.seek(len(head) + size - len(DATA))
        file.write(DATA + after)
    with open_recording(tmp_path / "a.wav") as recording:
        assert recording.n_samples / recording.sample_rate_hz == 600
        np.testing.assert_allclose(recording.read(size // 4 - 3000, size // 4), SAMPLES, atol=2**-15)
    assert not caplog.text


@pytest.mark.parametrize("claimed", [0, 4000, len(DATA) + 16, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wrong_length_is_read_past_with_a_warning(claimed, tmp_path, caplog):
    head = wav_head(len(DATA) + 8) + b"data" + struct.pack("<I", claimed)
    assert_whole(opened(tmp_path / "a.wav", head + DATA + b"\1"))
    assert "length in the header" in caplog.text


@pytest.mark.parametrize("after", [TAGS, b"TAG" + bytes(125), chunk(b"mine", bytes(50))])
def test_what_follows_the_samples_is_not_read(after, tmp_path):
    assert_whole(opened(tmp_path / "a.wav", wav_head(len(DATA) + 8) + chunk(b"data", DATA) + after))


def test_several_data_chunks_and_joined_files_are_one_recording(tmp_path):
    pieces = [chunk(b"data", DATA[at : at + 2048]) for at in range(0, len(DATA), 2048)]
    stamped = b"".join(chunk(b"kiwi", bytes(10)) + piece for piece in pieces)
    assert_whole(opened(tmp_path / "a.wav", wav_head(len(stamped)) + stamped))
    joined = b"".join(wav_head(len(piece)) + piece for piece in pieces)
    assert_whole(opened(tmp_path / "a.wav", joined))
    with pytest.raises(CrmlError, match="midway"):
        opened(tmp_path / "a.wav", joined + wav_head(2056, rate=8000) + pieces[0])


@pytest.mark.parametrize(
    "auxi",
    [
        auxi_chunk(2_400_000_000),
        chunk(b"auxi", '<?xml version="1.0"?><Definition RadioCenterFreq="2400000000"/>'.encode("utf-16-le")),
    ],
    ids=["binary", "XML"],
)
def test_the_tuning_in_auxi_counts_wherever_it_lies_and_before_the_name(auxi, tmp_path):
    data = chunk(b"data", DATA)
    for content in (wav_head(len(data), auxi) + data, wav_head(len(data + auxi)) + data + auxi):
        assert_whole(recording := opened(tmp_path / "baseband_7000000Hz_12-00-00.wav", content))
        assert recording.tunings == ((0, 2.4e9),)


def test_audio_is_decoded_and_has_no_tuning(tmp_path):
    soundfile.write(path := tmp_path / "SDRSharp_20240101_120000Z_7000000Hz_AF.wav", SAMPLES.real, 8000, "ULAW")
    with open_recording(path) as recording:
        np.testing.assert_allclose(recording.read(0, 3000), SAMPLES.real, atol=0.01)
        assert not recording.has_tuning
