"""What can be shown of other devices without having one."""

import contextlib
import dataclasses
import functools

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import crml
from crml_baselines.devices import choose_device, half_type
from crml_baselines.provenance import Progress
from crml_baselines.shipped import FOLDER
from crml_baselines.training.descent import GradientRun
from crml_baselines.weight_files import load_model


@pytest.mark.parametrize(("gpus", "default"), [(0, "cpu"), (2, "cuda")])
def test_mps_is_used_only_when_asked_for(gpus, default, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    assert choose_device(None).type == default
    assert choose_device("MPS").type == "mps"
    assert half_type(torch.device("mps")) is None


class ResultTypes(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        self.seen |= {leaf.dtype for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)}
        return result


@pytest.mark.parametrize("weights", ["jdm", "lenet-cwt12", "sync", "sync-wide", "pulse"])
def test_a_step_stays_on_its_device_and_needs_no_float64(weights, monkeypatch):
    """Like MPS, the device "meta" has no foreach kernels. It also raises on a CPU tensor, or on reading a value."""
    model, _ = load_model(weights.removesuffix("-cwt12"), FOLDER / f"{weights}.safetensors")
    entries, device = crml.simulate(model.widest_preset, entries=4), torch.device("meta")
    batches = [stage.prepare(entries, np.random.default_rng(0)) for stage in model.stages()]
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())
    for stage, batch in zip(model.to(device).train().stages(), batches, strict=True):
        plain = dataclasses.replace(stage, optimizer=functools.partial(torch.optim.SGD, lr=1e-3))
        run = GradientRun(plain, Progress(name=stage.name, full_entries=1), device, {})
        with ResultTypes() as types:
            run._step([tensor.to(device) for tensor in batch], 0.1)
        assert all(parameter.grad is not None for parameter in stage.network.parameters())
        assert types.seen <= {torch.float32, torch.int64, torch.uint8, torch.bool}
