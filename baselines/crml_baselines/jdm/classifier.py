"""JDM's classifier: three convolutions over a proposal's I and Q, a sum over time, and a linear layer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from crml_baselines.devices import full_precision

DROPOUT = 0.5
# Three neighbouring samples of a proposal are nearly equal, so plain taps learn their differences very slowly. The
# first layer's taps are sums of these rows instead: a value, a slope and a curvature of about one size.
_TAP_BASIS = ((0, 1, 0), (-2, 0, 2), (3, -6, 3))
_REACH = 7  # Samples that one output sees.
# Neighbouring outputs are nearly equal too, so training sums one in 11, for a quarter of the work. The number is prime,
# so as not to fall in step with the symbols.
_TRAINING_STRIDE = 11


def _convolve(layer: nn.Conv2d, rows: Sequence[Tensor]) -> Tensor:
    """Apply a layer to each row of its kernel's input, (..., samples, channels), as one product of matrices.

    On pieces of 7 samples that is much faster than a convolution.
    """
    shifted = [row[..., k : row.shape[-2] - 2 + k, :] for row in rows for k in range(3)]
    return functional.linear(torch.cat(shifted, dim=-1), layer.weight.permute(0, 2, 3, 1).flatten(1), layer.bias)


class Classifier(nn.Module):
    tap_basis: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.first, self.second, self.third = nn.Linear(3, 256), nn.Conv2d(256, 256, (1, 3)), nn.Conv2d(256, 80, (2, 3))
        self.scale, self.dense = nn.BatchNorm1d(80, affine=False), nn.Linear(80, classes)
        self.register_buffer("tap_basis", torch.tensor(_TAP_BASIS, dtype=torch.float32), persistent=False)
        nn.init.normal_(self.first.weight, std=0.6)
        for layer in (self.second, self.third):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _activate(self, maps: Tensor, dropout: float) -> Tensor:
        if not (self.training and dropout):
            return maps.relu_()
        # One mask serves the whole batch: on a CPU, a mask for each example takes longer than the convolutions.
        return maps.relu_() * functional.dropout(torch.ones_like(maps[:1]), dropout)

    def outputs(self, pieces: Tensor, dropout: float = 0) -> Tensor:
        """(proposals, pieces, 2, samples) to (proposals, pieces, samples - 6, 80)."""
        with full_precision(pieces.device):
            taps = pieces.unfold(3, 3, 1) @ self.tap_basis.T
        maps = self._activate(self.first(taps), dropout)
        maps = self._activate(_convolve(self.second, [maps]), dropout)
        return self._activate(_convolve(self.third, maps.unbind(2)), dropout)

    def forward(self, iq: Tensor, dropout: float = DROPOUT) -> Tensor:
        """(proposals, 2, samples) to logits."""
        if self.training:
            first = int(torch.randint(_TRAINING_STRIDE, ()))
            pieces = iq[:, :, first:].unfold(2, _REACH, _TRAINING_STRIDE)[
                :, :, : (iq.shape[2] - _REACH + 1) // _TRAINING_STRIDE
            ]
            outputs = self.outputs(pieces.transpose(1, 2), dropout)
        else:
            outputs = self.outputs(iq[:, None])
        with full_precision(iq.device):
            return self.dense(self.scale(outputs.mean((1, 2), dtype=torch.float32)))
