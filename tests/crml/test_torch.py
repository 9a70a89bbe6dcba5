import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import crml
from crml.torch import GeneratedDataset, collate
from tests.helpers import assert_same_entries

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")


@pytest.mark.parametrize(
    "options",
    [{}, {"num_workers": 3}, {"num_workers": 2, "persistent_workers": True, "multiprocessing_context": "spawn"}],
)
def test_epochs_are_fresh_and_the_same_for_any_workers(options):
    loader = GeneratedDataset(entries=50, seed=4).loader(16, **options)
    samples = torch.cat([batch["iq"] for _ in range(3) for batch in loader])
    np.testing.assert_array_equal(samples, crml.simulate(entries=150, seed=4)["iq"])


def test_set_epoch_serves_a_plain_loader():
    dataset = GeneratedDataset(entries=20)
    dataset.set_epoch(3)
    (batch,) = DataLoader(dataset, batch_size=20, shuffle=True, collate_fn=collate)
    assert sorted(batch["id"].tolist()) == list(range(60, 80))
    assert dataset[-1]["id"] == 79


@pytest.mark.parametrize("empty_fraction", [0.3, 1])
def test_collate_pads_the_rows_of_every_source_alike(empty_fraction, tmp_path, load_dataset):
    keys = {"empty_fraction": empty_fraction}
    crml.generate(entries=30, splits="train", set=keys, out=tmp_path, progress=False)
    expected, hub = crml.simulate(entries=30, set=keys), load_dataset(tmp_path)["train"]
    for source in (
        GeneratedDataset(entries=30, set=keys),
        crml.load(tmp_path),
        list(expected),
        hub,
        hub.with_format("torch"),
    ):
        (batch,) = DataLoader(source, batch_size=30, collate_fn=collate)
        np.testing.assert_array_equal(batch["iq"].numpy(), expected["iq"], strict=True)
        np.testing.assert_array_equal(batch["mask"].sum(1), np.diff(expected.offsets))
        np.testing.assert_array_equal(
            batch["modulation"][batch["mask"]].numpy(), expected.signals["modulation"], strict=True
        )
        np.testing.assert_allclose(batch["center_hz"][batch["mask"]], expected.signals["center_hz"], rtol=1e-6)
        assert (batch["modulation"][~batch["mask"]] == -100).all()
        assert batch["data_id"] == expected["data_id"].tolist()


@pytest.mark.parametrize("preset", ["crml23", "wide", "cwt12"])
def test_a_batch_holds_no_float64_unless_asked_and_its_ids_are_exact(preset):
    entries = GeneratedDataset(preset, entries=10**9)[[2**24 + 1, 10**9 - 1]]
    for rows in (entries, [{**row, "own": np.ones(3, complex)} for row in entries]):
        batch = collate(rows)
        assert not {getattr(value, "dtype", None) for value in batch.values()} & {torch.float64, torch.complex128}
        assert batch["id"].tolist() == [2**24 + 1, 10**9 - 1]
        assert collate(rows, keep_float64=True)["sample_rate_hz"].dtype == torch.float64


def test_frequencies_are_within_3e_8_of_the_sample_rate_or_else_exact():
    entries = crml.simulate(entries=200)
    rounded, kept = collate(entries), collate(entries, keep_float64=True)
    np.testing.assert_array_equal(kept["center_hz"][kept["mask"]].numpy(), entries.signals["center_hz"], strict=True)
    assert 0 < (rounded["center_hz"] - kept["center_hz"]).abs().max() < 3e-8 * 150e3


def test_a_new_loader_for_each_epoch_is_fresh_too():
    dataset = GeneratedDataset(entries=4)
    assert [i for _ in range(3) for batch in dataset.loader(4) for i in batch["id"].tolist()] == list(range(12))


def test_a_subclass_may_add_columns_to_single_rows():
    class Spectra(GeneratedDataset):
        def __getitem__(self, index):
            row = super().__getitem__(index)
            return {**row, "spectrum": np.abs(np.fft.fft(row["iq"][0])), "edge_hz": row["center_hz"] + 1}

    (batch,) = Spectra(entries=8).loader(8)
    assert batch["spectrum"].shape == (8, 1200)
    assert torch.equal(batch["edge_hz"], batch["center_hz"] + batch["mask"])


@pytest.mark.parametrize("preset", ["crml23", "cwt12"])
def test_load_reads_a_dataset_in_place_and_travels_to_workers(preset, tmp_path, load_dataset):
    made = crml.generate(preset, entries=40, splits="train", out=tmp_path / "a", progress=False)
    hub, stored = load_dataset(made.folder), crml.load(made)
    assert_same_entries(crml.load(hub), stored)
    assert not crml.load(hub)["iq"][0].flags.writeable
    chosen = crml.load(hub["train"].select([7, 3, 30]).with_format("torch"))
    assert_same_entries(pickle.loads(pickle.dumps(chosen)), stored[[7, 3, 30]])
    with pytest.raises(crml.CrmlError, match="not streamed"):
        crml.load(load_dataset(made.folder, streaming=True))


def test_load_decodes_images_that_a_map_saved_anew_and_refuses_what_it_would_misread(tmp_path, load_dataset):
    made = crml.generate("cwt12", entries=12, splits="train", out=tmp_path / "a", progress=False)
    hub, images = load_dataset(made.folder)["train"], np.asarray(crml.load(made)["image"])
    coloured = crml.load(hub.map(lambda row: {"image": row["image"].convert("RGB")}))["image"]
    np.testing.assert_array_equal(np.asarray(coloured), images[..., None].repeat(3, axis=3))
    refused = {
        "iq": hub.map(lambda row: {"iq": [part[:512] for part in row["iq"]]}),
        "extra holds records": hub.map(lambda row: {"extra": {"a": 1}}),
        "is empty": hub.select([]),
        "has a transform": hub.with_transform(dict),
    }
    for cause, dataset in refused.items():
        with pytest.raises(crml.CrmlError, match=cause):
            crml.load(dataset)
    with pytest.raises(crml.CrmlError, match="one split already"):
        crml.load(hub, "test")
