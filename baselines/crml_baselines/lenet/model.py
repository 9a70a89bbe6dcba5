"""The model `lenet`."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from crml.dataset.entries import Entries
from crml.errors import CrmlError
from crml.recipes.recipe import Recipe
from crml_baselines.lenet.blocks import DiverseBlock, PreConv
from crml_baselines.model import EntryClassifier, GradientStage, Stage, class_figures

_NOTES = """\
PreConv (4 channels), a 5 x 5 convolution (16) and max pooling give 14 x 14. The Diverse Block's four branches of 8
channels are concatenated, pooled, and reduced by a 3 x 3 convolution to 16 x 5 x 5. A dense layer and a softmax follow.
Both blocks keep their branches' weights, and run in their merged form. The full budget is 1,000 epochs
of Adam over 6,240 images.

The paper gives none of the following, so they are this project's choices.

- The channel counts above, ReLU after each convolution or block, and batch normalisation after all but PreConv.
- Stride 1 in the 5 x 5 convolution, as the paper's stride of 2 cannot give its 14 x 14.
- Batches of 64 at a rate of 0.003, which rises over 2 % of the run and falls to 0 over its last 60 %.
- Against overfitting: dropout of 0.3 before the dense layer, weight decay of 0.0005, and each training image blended
  with up to 40 % of another, under its own label.
- Noise-only images are left out of training.
"""
_MAX_BLENDED = 0.4


def _then_normalise(layer: nn.Module, channels: int) -> list[nn.Module]:
    return [layer, nn.BatchNorm2d(channels), nn.ReLU(True)]


class LeNet(EntryClassifier):
    name = "lenet"
    summary = "The CWT paper's LeNet variant, with PreConv and the Diverse Block, on 32 x 32 images."
    notes = _NOTES
    mixture, widest_preset = (("cwt12", {}),), "cwt12-varied"
    input_column = "image"
    class_tensors = ("network.dense.weight", "network.dense.bias")

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self.network = nn.Sequential(
            PreConv(1, 4),
            nn.ReLU(True),
            nn.Conv2d(4, 16, 5, bias=False),
            *_then_normalise(nn.MaxPool2d(2), 16),
            DiverseBlock(16, 8),
            *_then_normalise(nn.MaxPool2d(2), 32),
            *_then_normalise(nn.Conv2d(32, 16, 3, bias=False), 16),
            nn.Flatten(),
            nn.Dropout(0.3),
        )
        self.network.add_module("dense", nn.Linear(16 * 5 * 5, len(classes)))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def input_form(cls, recipe: Recipe) -> dict[str, Any]:
        if set(recipe["image_size"]) != {32}:
            raise CrmlError(f"lenet reads images of 32 x 32, and image_size is {list(recipe['image_size'])}")
        setting = {"cwt": "wavelet", "stft": "window_samples", "cwd": "cwd_sigma"}[recipe["transform"]]
        band = [round(edge_hz / recipe["sample_rate_hz"], 6) for edge_hz in recipe["image_band_hz"]]
        form = {"transform": recipe["transform"], setting: recipe[setting], "real_part": recipe["real_part"]}
        return form | {"image_band_hz / sample_rate_hz": band}

    def forward(self, images: Tensor) -> Tensor:
        """(n, 32, 32) grey levels, from 0 to 255, to logits."""
        return self.network((images[..., None] / 128 - 1).permute(0, 3, 1, 2))

    def logits(self, inputs: NDArray) -> NDArray:
        return self(torch.tensor(inputs, device=self.device)).float().cpu().numpy()

    @staticmethod
    def _examples(entries: Entries, random: np.random.Generator | None) -> tuple[Tensor, Tensor]:
        labelled = entries["label"] >= 0
        images = entries["image"][labelled].astype(np.float32)
        if random is not None:
            shares = _MAX_BLENDED * random.random((len(images), 1, 1), np.float32)
            images += shares * (images[random.permutation(len(images))] - images)
        return torch.from_numpy(images), torch.from_numpy(entries["label"][labelled])

    def stages(self) -> list[Stage]:
        stage = GradientStage(
            name="classifier",
            network=self.network,
            epochs=1000,
            epoch_entries=6240,
            block_entries=2048,
            validation_entries=6240,
            checks=100,
            optimizer=functools.partial(torch.optim.Adam, lr=3e-3, weight_decay=5e-4, fused=True),
            batch_size=64,
            prepare=self._examples,
            measure=lambda batch, _: class_figures(self(batch[0]), batch[1]),
        )
        return [stage]
