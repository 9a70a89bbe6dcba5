"""The detector: dilated convolutions over the power spectrum, then a box and its uncertainty in each cell of 8 bins."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from crml.dsp.boxes import Boxes, suppress
from crml.dsp.levels import noise_floor
from crml.dsp.spectrum import relative_power, tapered_fft
from crml_baselines.devices import full_precision
from crml_baselines.residual import Residual, convolution

STRIDE = 8
_USUAL_BINS = 120  # Widths and offsets are learnt against this.
_MIN_FLOOR = 1e-5  # Of the mean power.
_FLOOR_BINS = 16
# The last axis of the outputs. The targets have its first three, and a nearness where the outputs have its logit.
_NEARNESS, _OFFSET, _LOG_WIDTH, _LOG_ERRORS = 0, 1, 2, slice(3, 5)
_BOX = slice(_OFFSET, _LOG_WIDTH + 1)


class Spectra(NamedTuple):
    """Each entry's bins, over its mean power.

    >>> from crml.dsp.samples import phasors, white_noise
    >>> half_noise = white_noise(16_384, seed=0) + phasors(0.1 * np.arange(16_384))
    >>> round(Spectra.of(half_noise[None]).floors.item(), 1)  # It expects a busy band, so it reads low in an empty one.
    0.4
    """

    power: NDArray[np.float32]  # Under a nearly flat window, which wastes least of a weak signal.
    clean_power: NDArray[np.float32]  # Under Hann's, which keeps a strong one out of its neighbours.
    floors: NDArray[np.float32]  # The noise in one bin, of shape (entries, 1).

    @classmethod
    def of(cls, samples: NDArray[np.complex64]) -> "Spectra":
        power, clean = (relative_power(tapered_fft(samples, tapered)) for tapered in (0.1, 1))
        count = samples.shape[1] // _FLOOR_BINS
        sums = clean[:, : count * _FLOOR_BINS].reshape(len(clean), count, -1) @ np.ones(_FLOOR_BINS, np.float32)
        # About a third of the stretches that hold only noise lie under this rank, which makes it a fifth too low.
        floors = noise_floor(sums / _FLOOR_BINS, count // 7, bias=0.8)
        return cls(power, clean, floors + _MIN_FLOOR)

    def network_input(self) -> Tensor:
        """(entries, 3, bins). The first plane is linear near the noise, as the best test for a weak signal is."""
        planes = np.stack([self.power / (4 * self.floors), self.clean_power / self.floors, 4 * self.power], axis=2)
        return torch.from_numpy(planes).add_(1).log_().transpose(1, 2)


class Detector(nn.Module):
    def __init__(self, channels: int = 64) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            convolution(3, channels, 2 * STRIDE, stride=STRIDE),
            *(Residual(channels, dilation) for dilation in (1, 2, 4, 8, 1, 2, 4, 1)),
        )
        self.head = nn.Linear(channels, 5)
        with torch.no_grad():
            self.head.weight.mul_(0.1)
            self.head.bias.copy_(torch.tensor([-3.0, 0, 0, -2, -2]))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, planes: Tensor) -> Tensor:
        """(entries, 3, bins) to (entries, cells, 5): a centre's logit; its offset and log width; their log errors."""
        features = self.trunk(planes[:, :, None].contiguous(memory_format=torch.channels_last))
        with full_precision(planes.device):
            return self.head(features[:, :, 0].transpose(1, 2).float())


def _cell_bins(cells: int) -> NDArray[np.float64]:
    return STRIDE * (np.arange(cells) + 0.5) - 0.5


def cell_of(boxes: Boxes, n_bins: int) -> NDArray[np.int64]:
    return np.clip(((boxes.centers + 0.5) * n_bins + 0.5) // STRIDE, 0, n_bins // STRIDE - 1).astype(np.int64)


def encode(boxes: Boxes, entries: int, n_bins: int) -> Tensor:
    """Return for each cell its nearness to a centre, from 0 to 1, and that box's offset and log width."""
    cells = n_bins // STRIDE
    targets = np.zeros((entries, cells, 3), np.float32)
    offsets = (boxes.centers[:, None] + 0.5) * n_bins - _cell_bins(cells)
    distances = offsets / np.maximum(0.08 * boxes.widths[:, None] * n_bins, STRIDE / 2)
    which, cell = np.nonzero(np.abs(distances) < 3)
    values = (
        np.exp(-(distances[which, cell] ** 2) / 2),
        offsets[which, cell] / _USUAL_BINS,
        np.log(boxes.widths[which] * n_bins / _USUAL_BINS),
    )
    targets[boxes.rows[which], cell] = np.stack(values, axis=1)
    return torch.from_numpy(targets)


def detector_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy of the nearness, the box's error, and that error's Laplace likelihood under its stated size."""
    nearness, log_errors = targets[..., _NEARNESS], outputs[..., _LOG_ERRORS].clamp(-6, 1)
    misses = (outputs[..., _BOX] - targets[..., _BOX]).abs()
    # A plain likelihood would spend the network on strong signals, whose boxes are good enough already. So the box
    # learns from its absolute error, and the stated errors learn apart from it.
    center_misses, width_misses = misses.unbind(2)
    surprises = (misses.detach() * torch.exp(-log_errors) + log_errors).sum(2)
    placing = 20 * center_misses + 10 * width_misses + 0.2 * surprises
    finding = nn.functional.binary_cross_entropy_with_logits(outputs[..., _NEARNESS], nearness, reduction="sum")
    return (finding + (nearness * placing).sum()) / nearness.sum().clamp(min=1)


def decode(outputs: NDArray[np.float32], n_bins: int) -> Boxes:
    """Each box is the mean of its cell's and its two neighbours', weighted by their nearness."""
    nearness = 1 / (1 + np.exp(-outputs[..., _NEARNESS].clip(-30, 30)))
    centers = (_cell_bins(outputs.shape[1]).astype(np.float32) + _USUAL_BINS * outputs[..., _OFFSET]) / n_bins - 0.5
    averaged = np.stack([np.ones_like(centers), centers, outputs[..., _LOG_WIDTH].clip(-4, 4)])
    weighted = np.pad(nearness**2 * averaged, ((0, 0), (0, 0), (1, 1)))
    total, centers, log_widths = weighted[..., :-2] + weighted[..., 1:-1] + weighted[..., 2:]
    return suppress(
        centers / total,
        np.exp(log_widths / total) * _USUAL_BINS / n_bins,
        nearness,
        min_score=0.07,
        max_iou=0.15,
    )


def with_unions(boxes: Boxes) -> Boxes:
    """Add a box around each two that touch, for the classifier to choose from.

    BPSK's spectrum is its own mirror image, so about once in 10,000 a chance dip splits it down the middle.
    """
    ordered = boxes.take(np.lexsort((boxes.centers, boxes.rows)))
    lower, upper = ordered.take(slice(None, -1)), ordered.take(slice(1, None))
    low, high = lower.centers - lower.widths / 2, upper.centers + upper.widths / 2
    alike = np.abs(np.log(lower.widths / upper.widths)) < 0.2
    touching = (lower.rows == upper.rows) & alike & (high - low < 1.1 * (lower.widths + upper.widths))
    unions = Boxes(lower.rows, (low + high) / 2, high - low, np.minimum(lower.scores, upper.scores)).take(touching)
    both = Boxes._make([*map(np.concatenate, zip(boxes[:4], unions[:4], strict=True)), None])
    return both.take(np.argsort(both.rows, kind="stable"))


class Certainty(NamedTuple):
    """What the detector says at each box's cell."""

    logits: NDArray[np.float32]
    center_errors: NDArray[np.float32]  # Both errors are those to expect, in the box's widths.
    width_errors: NDArray[np.float32]


def certainty(outputs: NDArray[np.float32], boxes: Boxes, n_bins: int) -> Certainty:
    cells = outputs[boxes.rows, cell_of(boxes, n_bins)]
    center_errors, width_errors = np.exp(cells[:, _LOG_ERRORS].clip(-6, 1)).T
    center_errors = (center_errors * _USUAL_BINS / n_bins / boxes.widths).astype(np.float32)
    return Certainty(cells[:, _NEARNESS], center_errors, width_errors)
