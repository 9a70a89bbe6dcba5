import hashlib
import json
import tarfile

import numpy as np
import pytest
import scipy.io.wavfile
import sigmf
import soundfile

from crml import CrmlError
from crml.recordings.opening import open_recording
from tests.captures import noise, stored_as, write_sigmf

SAMPLES = 0.1 * noise(20_000)


def read(source, **options):
    with open_recording(source, **options) as recording:
        parts = recording.read(0, 777), recording.read(777, recording.n_samples)
        return np.concatenate(parts), recording.sample_rate_hz


def assert_reads(source, expected=SAMPLES, bits=24, rate=1e6, **options):
    samples, rate_hz = read(source, **options)
    assert (rate_hz, np.iscomplexobj(samples)) == (rate, np.iscomplexobj(expected))
    np.testing.assert_allclose(samples, expected, atol=2.0 ** (1 - bits))


@pytest.mark.parametrize(
    ("suffix", "kind", "bits"),
    [
        *((suffix, "<f4", 24) for suffix in ("cf32", "fc32", "CFILE")),
        *((suffix, "<i2", 16) for suffix in ("cs16", "sc16")),
        ("cs8", "i1", 8),
        ("cu8", "u1", 8),
        ("cf64", "<f8", 24),
    ],
)
def test_raw_files_by_their_extension_or_by_name(suffix, kind, bits, tmp_path):
    for name, given in ((f"a.{suffix}", None), ("a.bin", suffix), ("a.cs16", suffix)):
        (tmp_path / name).write_bytes(stored_as(SAMPLES, kind))
        assert_reads(tmp_path / name, bits=bits, sample_rate_hz=1e6, sample_type=given)


@pytest.mark.parametrize("datatype", ["cf32_be", "ci16_le", "ci32_be", "cu8", "cu16_le", "ci8", "ri16_le", "rf64_le"])
def test_sigmf_samples_equal_the_librarys(datatype, tmp_path):
    meta = write_sigmf(tmp_path / "a", SAMPLES, top={"core:datatype": datatype})
    part = sigmf.sigmffile.dtype_info(datatype)["component_dtype"]
    meta.with_suffix(".sigmf-data").write_bytes(stored_as(SAMPLES if datatype[0] == "c" else SAMPLES.real, part))
    for name in ("a", "a.sigmf-meta", "a.sigmf-data"):
        assert_reads(tmp_path / name, sigmf.fromfile(meta).read_samples())


@pytest.mark.parametrize("suffix", [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"])
def test_archives(suffix, tmp_path):
    sigmf.fromfile(write_sigmf(tmp_path / "pair/a", SAMPLES)).tofile(path := tmp_path / f"a{suffix}")
    assert_reads(path)
    assert_reads(path, rate=5, sample_rate_hz=5)
    path.write_bytes(path.read_bytes()[:90_000])
    with pytest.raises(CrmlError, match="truncated"):
        read(path)


def test_an_archive_of_several_recordings_is_not_mixed_up(tmp_path):
    for name in "ab":
        write_sigmf(tmp_path / f"all/{name}/{name}", SAMPLES)
    with tarfile.open(tmp_path / "all.sigmf", "w") as archive:
        archive.add(tmp_path / "all", "all")
    with pytest.raises(CrmlError, match="holds 2 recordings"):
        read(tmp_path / "all.sigmf")


def test_sigmf_channels_headers_and_overrides(tmp_path, caplog):
    meta = write_sigmf(tmp_path / "a", SAMPLES, top={"core:datatype": "rf32_le", "core:num_channels": 2})
    assert_reads(meta, SAMPLES.real)
    assert "2 channels" in caplog.text
    assert_reads(meta, SAMPLES.imag, channel=1)
    top = {"core:dataset": "b.dat", "core:trailing_bytes": 3, "core:datatype": "ci16_le", "core:sample_rate": None}
    meta = write_sigmf(tmp_path / "b", SAMPLES, top=top, captures=[{"core:sample_start": 0, "core:header_bytes": 5}])
    (tmp_path / "b.dat").write_bytes(b"hello" + stored_as(SAMPLES, "<f4") + b"bye")
    assert_reads(meta, sample_type="cf32", sample_rate_hz=1e6)
    with pytest.raises(CrmlError, match="--sample-rate"):
        read(meta, sample_type="cf32")


@pytest.mark.parametrize(("subtype", "bits"), [("PCM_U8", 7), ("PCM_16", 15), ("PCM_24", 22), ("FLOAT", 24)])
@pytest.mark.parametrize("format", ["WAV", "WAVEX", "RF64"])
def test_wav_is_iq_in_stereo_and_real_in_mono(subtype, bits, format, tmp_path):
    path = tmp_path / "a.WAV"
    for stored, expected in (
        ((SAMPLES.real, SAMPLES.imag), SAMPLES),
        *(([SAMPLES.real] * n, SAMPLES.real) for n in (1, 2)),
    ):
        soundfile.write(path, np.column_stack(stored), 48_000, subtype, format=format)
        assert_reads(path, expected, bits, 48_000)


def test_npy_files_and_arrays_in_each_usual_shape(tmp_path):
    pairs = np.column_stack([SAMPLES.real, SAMPLES.imag])
    for array in (SAMPLES, SAMPLES.astype(">c8")[None], pairs, pairs.T, np.ascontiguousarray(pairs.T), SAMPLES.real):
        np.save(tmp_path / "a.npy", array)
        for source in (tmp_path / "a.npy", array):
            assert_reads(
                source,
                SAMPLES.real if array.shape == (20_000,) and array.dtype == float else SAMPLES,
                sample_rate_hz=1e6,
            )
    np.save(tmp_path / "a.npy", np.frombuffer(stored_as(SAMPLES, "<i2"), "<i2"))
    assert_reads(tmp_path / "a.npy", bits=16, sample_rate_hz=1e6, sample_type="cs16")


def wav_bytes(tmp_path):
    scipy.io.wavfile.write(tmp_path / "whole.wav", 8000, SAMPLES.real.astype("f4"))
    return (tmp_path / "whole.wav").read_bytes()


def npy_bytes(tmp_path, array):
    np.save(tmp_path / "whole.npy", array)
    return (tmp_path / "whole.npy").read_bytes()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        *((f"a.{suffix}", lambda _: b"", "is empty") for suffix in ("cf32", "wav", "npy", "sigmf", "sigmf-meta")),
        ("a.bin", lambda _: bytes(64), "--sample-type"),
        ("a.cf32", lambda _: stored_as(SAMPLES, "<f4")[:-3], "truncated"),
        ("a.cf32", lambda _: stored_as(np.r_[SAMPLES, np.nan], "<f4"), "sample 20,000 .* NaN"),
        ("a.cf32", wav_bytes, "is a .wav file"),
        ("a.wav", lambda folder: wav_bytes(folder)[:30_000], "truncated: it has 30,000 of"),
        ("a.wav", lambda _: stored_as(SAMPLES, "<f4"), "not a WAV file"),
        ("a.npy", lambda folder: npy_bytes(folder, SAMPLES)[:-16], "truncated"),
        ("a.npy", lambda folder: npy_bytes(folder, np.array([print], object)), "not a .npy file of numbers"),
        ("a.npy", lambda folder: npy_bytes(folder, SAMPLES.reshape(4, -1)), r"shape \(4, 5000\)"),
        ("a.sigmf-meta", lambda _: b'{"global": {', "truncated, damaged or not SigMF"),
        ("a.sigmf-meta", lambda _: b'{"global": {"core:datatype": "cf32_le"}}', "a.sigmf-data is missing"),
        ("a.sigmf-data", lambda _: bytes(64), "no a.sigmf-meta"),
        ("a.sigmf", lambda _: stored_as(SAMPLES, "<f4"), "not SigMF"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(name, content, cause, tmp_path):
    (tmp_path / name).write_bytes(content(tmp_path))
    with pytest.raises(CrmlError, match=cause):
        read(tmp_path / name, sample_rate_hz=1e6)


@pytest.mark.parametrize(("suffix", "kind"), [("cu8", "u1"), ("cs8", "i1"), ("cs16", "<i2")])
def test_a_clipped_recording_is_read_as_its_name_says(suffix, kind, tmp_path):
    parts = (100 * SAMPLES).view(float).clip(-1, 0.99)
    (tmp_path / f"a.{suffix}").write_bytes(stored_as(parts, kind))
    assert_reads(tmp_path / f"a.{suffix}", parts.view(complex), 8, sample_rate_hz=1e6)


def test_a_rate_or_a_frequency_must_be_a_number_in_range(tmp_path):
    (tmp_path / "a_250k.cu8").write_bytes(stored_as(SAMPLES, "u1"))
    for frequency in (-1, np.nan, "433M"):
        with pytest.raises(CrmlError, match="must be from 0"):
            read(tmp_path / "a_250k.cu8", sample_rate_hz=1, center_frequency_hz=frequency)
    for rate in (0, -1, np.nan, np.inf, "2e6"):
        with pytest.raises(CrmlError, match="must be from 1"):
            read(tmp_path / "a_250k.cu8", sample_rate_hz=rate)


@pytest.mark.parametrize("witness", ["hash", "annotation"])
def test_sigmf_that_lost_whole_samples_is_noticed(witness, tmp_path):
    top = {"core:sha512": hashlib.sha512(stored_as(SAMPLES, "<f4")).hexdigest() if witness == "hash" else None}
    notes = [{"core:sample_start": 15_000, "core:sample_count": 5000}] * (witness == "annotation")
    assert_reads(write_sigmf(tmp_path / "a", SAMPLES, top=top, annotations=notes))
    with pytest.raises(CrmlError, match="truncated"):
        read(write_sigmf(tmp_path / "a", SAMPLES[:-100], top=top, annotations=notes))


def test_sigmf_as_other_tools_write_it(tmp_path):
    meta = write_sigmf(tmp_path / "pair/a", SAMPLES)
    top = {"core:datatype": "cf32_le", "core:sample_rate": None, "core:hw": None, "my:gain": float("nan")}
    note = {"core:sample_start": 1, "core:sample_count": len(SAMPLES), "core:label": 3}
    meta.write_text(json.dumps({"global": top, "captures": {"core:sample_start": 0}, "annotations": note}), "utf-8-sig")
    with tarfile.open(tmp_path / "a.sigmf", "w") as archive:
        archive.add(meta.parent, "a")
    for path in (meta, tmp_path / "a.sigmf"):
        assert_reads(path, sample_rate_hz=1e6)


def test_each_captures_header_is_skipped_with_or_without_a_dataset_name(tmp_path):
    captures = [{"core:sample_start": at, "core:header_bytes": size} for at, size in ((0, 44), (500, 3))]
    content = stored_as(SAMPLES, "<f4")
    for top in ({}, {"core:dataset": "C:\\captures\\a.sigmf-data"}, {"core:dataset": "renamed.dat"}):
        meta = write_sigmf(tmp_path / "pair/a", SAMPLES, top=top, captures=captures)
        meta.with_suffix(".sigmf-data").write_bytes(b"x" * 44 + content[:4000] + b"yyy" + content[4000:])
        with tarfile.open(tmp_path / "a.sigmf", "w") as archive:
            archive.add(meta.parent, "a")
        assert_reads(meta)
        assert_reads(tmp_path / "a.sigmf")


def test_samples_before_the_first_capture_are_left_out(tmp_path, caplog):
    meta = write_sigmf(tmp_path / "a", np.r_[[np.nan] * 5, SAMPLES], captures=[{"core:sample_start": 5}])
    with open_recording(meta) as recording:
        assert recording.stretches() == [(5, 20_005, 0)]
    assert "left out the 5 samples" in caplog.text


def test_an_archive_is_read_without_extracting_its_names(tmp_path, monkeypatch):
    """Extracting safely needs tarfile's filters, which came with Python 3.11.4."""
    with tarfile.open(tmp_path / "a.sigmf.gz", "w:gz") as archive:
        archive.add(write_sigmf(tmp_path / "pair/a", SAMPLES).parent, "/absolute")
    for method in ("extract", "extractall"):
        monkeypatch.delattr(tarfile.TarFile, method)
    assert_reads(tmp_path / "a.sigmf.gz")


def test_a_type_never_scrambles_rows_of_i_and_q(tmp_path):
    np.save(tmp_path / "a.npy", np.array([SAMPLES.real, SAMPLES.imag], "f4"))
    assert_reads(tmp_path / "a.npy", sample_rate_hz=1e6, sample_type="cf32")
    with pytest.raises(CrmlError, match="two rows"):
        read(tmp_path / "a.npy", sample_rate_hz=1e6, sample_type="cs16")


def test_a_wav_whose_length_was_never_written_is_read_and_a_cut_rf64_is_not(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", SAMPLES.real, 8000)
    content = path.read_bytes()
    path.write_bytes(content[:4] + (36).to_bytes(4, "little") + content[8:40] + bytes(4) + content[44:])
    assert_reads(path, SAMPLES.real, 15, 8000)
    soundfile.write(path, SAMPLES.real, 8000, format="RF64")
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(CrmlError, match="truncated"):
        read(path)


def test_a_squelched_recording_is_not_taken_for_a_real_one(tmp_path):
    (path := tmp_path / "a.cu8").write_bytes(b"\x7f" * 40_000 + stored_as(SAMPLES, "u1") + b"\x7f" * 2_000_000)
    samples, _ = read(path, sample_rate_hz=1e6)
    np.testing.assert_allclose(samples[20_000:40_000], SAMPLES, atol=0.01)


def test_a_header_that_the_metadata_beside_a_raw_file_states_is_not_read_as_samples(tmp_path):
    captures = [{"core:sample_start": 0, "core:header_bytes": 64}]
    meta = write_sigmf(tmp_path / "a", SAMPLES, top={"core:dataset": "a.cf32"}, captures=captures)
    (tmp_path / "a.cf32").write_bytes(bytes(64) + stored_as(SAMPLES, "<f4"))
    with pytest.raises(CrmlError, match=r"name a\.sigmf-meta instead"):
        read(tmp_path / "a.cf32", sample_rate_hz=1e6)
    assert_reads(meta)
    (tmp_path / "a.cs16").write_bytes(stored_as(SAMPLES, "<i2"))
    assert_reads(tmp_path / "a.cs16", bits=16, sample_rate_hz=1e6)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_sigmf_as_windows_and_matlab_write_it(encoding, tmp_path):
    captures = [{"core:sample_start": 0, "core:frequency": []}]
    meta = write_sigmf(tmp_path / "a", SAMPLES, top={"core:author": "Müller", "core:sha512": []}, captures=captures)
    meta.write_text(json.dumps(json.loads(meta.read_text()), ensure_ascii=False), encoding)
    assert_reads(meta)
    with open_recording(meta) as recording:
        assert recording.metadata["global"]["core:author"] == "Müller"
