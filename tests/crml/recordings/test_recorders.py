import bz2
import gzip
import io
import lzma
import struct
import tarfile
import zlib

import numpy as np
import pyarrow
import pytest
import scipy.io
import soundfile

from crml import CrmlError
from crml.recordings.opening import open_recording
from tests.captures import noise, stored_as, write_sigmf

SAMPLES = 0.1 * noise(3000)


def facts(path, **options):
    """Return the rate and the frequency, having checked the samples."""
    with open_recording(path, **options) as recording:
        np.testing.assert_allclose(recording.read(0, recording.n_samples), SAMPLES, atol=0.01)
        return recording.sample_rate_hz, recording.tuning_at(0)


@pytest.mark.parametrize(
    ("name", "kind", "rate_hz", "frequency_hz"),
    [
        ("gqrx_20230806_151838_428000000_200000_fc.raw", "<f4", 200e3, 428e6),
        ("g001_433.92M_250k.cu8", "u1", 250e3, 433.92e6),
        ("g012_868M_1024k.cs16", "<i2", 1024e3, 868e6),
        ("door_433_92M_250k.cu8", "u1", 250e3, 0),
        ("door_315MHz_2.4Msps.cs8", "i1", 2.4e6, 315e6),
        ("recording_1675089393_100000000Hz_1000000sps.c32", "<i4", 1e6, 100e6),
        ("take_2_48000sps.cf32", "<f4", 48e3, 0),
        ("HackRF-20240101_120000-433_92MHz-2_4MSps-1_75MHz.complex16s", "i1", 2.4e6, 433.92e6),
        ("RTL-SDR-868MHz-250KSps.complex16u", "u1", 250e3, 868e6),
        ("USRP 2_412GHz 20MSps 20MHz.complex32u", "<u2", 20e6, 2.412e9),
    ],
)
def test_a_recorders_name_says_it_all(name, kind, rate_hz, frequency_hz, tmp_path, caplog):
    caplog.set_level("INFO", "crml")
    (path := tmp_path / name).write_bytes(stored_as(SAMPLES, kind))
    assert facts(path) == (rate_hz, frequency_hz)
    assert f"From the name {name}: the type c" in caplog.text
    assert f"the sample rate {rate_hz:,.0f} Hz" in caplog.text
    assert facts(path, sample_rate_hz=5, center_frequency_hz=0) == (5, 0)


@pytest.mark.parametrize("stem", ["lora_125k", "a_2.4M", "bw_125kHz", "a_2_4Msps", "a_2,4Msps", "a_2p4Msps", "4sps_a"])
def test_a_number_that_may_mean_something_else_is_not_taken(stem, tmp_path):
    (path := tmp_path / f"{stem}.cu8").write_bytes(stored_as(SAMPLES, "u1"))
    with pytest.raises(CrmlError, match="--sample-rate"):
        facts(path)
    assert facts(path, sample_rate_hz=1e6) == (1e6, 0)


@pytest.mark.parametrize(("suffix", "kind"), [("s16", "<i2"), ("u8", "u1"), ("s8", "i1"), ("f32", "<f4")])
def test_a_suffix_that_may_be_real_or_complex_is_a_question(suffix, kind, tmp_path):
    (path := tmp_path / f"a.{suffix}").write_bytes(stored_as(SAMPLES, kind))
    for given in (None, suffix):
        with pytest.raises(CrmlError, match=f"--sample-type c{suffix} for I and Q, or r{suffix} for real"):
            facts(path, sample_rate_hz=1, sample_type=given)
    assert facts(path, sample_rate_hz=1, sample_type=f"c{suffix}") == (1, 0)
    with open_recording(path, sample_rate_hz=1, sample_type=f"r{suffix}") as recording:
        assert (recording.is_real, recording.n_samples) == (True, 6000)


@pytest.mark.parametrize(("suffix", "kind"), [("C16", "<i2"), ("C8", "i1")])
def test_portapacks_sidecar(suffix, kind, tmp_path):
    (path := tmp_path / f"BBD_0001.{suffix}").write_bytes(stored_as(SAMPLES, kind))
    (sidecar := path.with_suffix(".TXT")).write_bytes(b"center_frequency=433920000\r\nsample_rate=500000\r\nsat=4\r\n")
    assert facts(path) == (500e3, 433.92e6)
    sidecar.write_text("sample_rate=fast")
    with pytest.raises(CrmlError, match=r"BBD_0001.TXT's sample_rate 'fast'"):
        facts(path)


@pytest.mark.parametrize(("bits", "kind", "headers"), [(16, "<i2", 1), (24, "<i4", 1), (16, "<i2", 2)])
def test_sdrangels_header(bits, kind, headers, tmp_path):
    fields = struct.pack("<IQQII", 48_000, 10_489_550_000, 1_700_000_000, bits, 0)
    content = (fields + struct.pack("<I", zlib.crc32(fields))) * headers + stored_as(SAMPLES, kind)
    (path := tmp_path / "a.sdriq").write_bytes(content)
    assert facts(path) == (48e3, 10_489.55e6)
    path.write_bytes(b"\1" + content[1:])
    with pytest.raises(CrmlError, match="CRC"):
        facts(path)


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda content: pyarrow.compress(content, "zstd", asbytes=True)),
        ("lz4", lambda content: pyarrow.compress(content, "lz4", asbytes=True)),
    ],
)
def test_compressed_samples_are_unpacked_and_never_read_as_they_are(suffix, compress, tmp_path):
    content = stored_as(SAMPLES, "<f4")
    packed = compress(content[:9000]) + compress(content[9000:])
    (path := tmp_path / f"g001_433.92M_250k.cf32.{suffix}").write_bytes(packed)
    assert facts(path) == (250e3, 433.92e6)
    meta = write_sigmf(tmp_path / "a", SAMPLES)
    meta.with_suffix(".sigmf-data").unlink()
    (data := meta.with_suffix(f".sigmf-data.{suffix}")).write_bytes(packed)
    assert facts(meta) == facts(data) == (1e6, 0)
    path.write_bytes(packed[:-50])
    with pytest.raises(CrmlError, match="truncated"):
        facts(path)
    (misnamed := tmp_path / "a.cu8").write_bytes(packed)
    with pytest.raises(CrmlError, match=f"is a .{suffix} file, not raw samples; unpack it"):
        facts(misnamed, sample_type="cu8")


def test_urhs_compressed_file(tmp_path):
    member = tarfile.TarInfo("tmp/tmpfile")
    member.size = len(content := stored_as(SAMPLES, "<f4"))
    with tarfile.open(tmp_path / "a.coco", "w:bz2") as archive:
        archive.addfile(member, io.BytesIO(content))
    assert facts(tmp_path / "a.coco", sample_rate_hz=1) == (1, 0)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: soundfile.write(path, SAMPLES.real, 8000, format="FLAC"), "FLAC format"),
        (lambda path: soundfile.write(path, SAMPLES.real, 8000, format="OGG"), "Ogg format"),
        (lambda path: soundfile.write(path, SAMPLES.real, 8000, format="W64"), "Wave64 format"),
        (lambda path: scipy.io.savemat(path, {"iq": SAMPLES}), "MAT format"),
        (lambda path: path.write_bytes(bz2.compress(bytes(64), 1)), "is a .bz2 file"),
        (lambda path: path.write_bytes(struct.pack("<III", 0x184D2A50, 4, 0)), "is a .zst file"),
    ],
)
def test_other_formats_are_not_read_as_samples_even_with_a_type(write, cause, tmp_path):
    write(path := tmp_path / "a.bin")
    for given in (None, "ru8"):
        with pytest.raises(CrmlError, match=cause):
            facts(path, sample_rate_hz=1, sample_type=given)
