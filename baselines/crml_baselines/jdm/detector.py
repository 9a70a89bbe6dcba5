"""JDM's detector: convolutions over the FFT, then three anchors in each cell of 8 bins."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from crml.dsp.boxes import Boxes, suppress
from crml.dsp.spectrum import relative_power, tapered_fft
from crml_baselines.devices import full_precision

WIDTHS = (16, 32, 64, 128, 256)
STRIDE = 8
ANCHORS = 3
_WIDTH_WEIGHT = 20


def detector_input(samples: NDArray[np.complex64]) -> Tensor:
    """Return the FFT's log amplitude and phase, of shape (entries, 2, bins)."""
    bins = tapered_fft(samples, tapered=0.2)
    return torch.from_numpy(np.stack([np.log(relative_power(bins) + 1e-4) / 2 + 1, np.angle(bins) / np.pi], axis=1))


class Detector(nn.Module):
    """Each anchor of each cell gives a confidence, a centre within a cell of its own, and a log width."""

    anchors: Tensor  # In cycles a sample.

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        channels = 2
        for block, width in enumerate(WIDTHS):
            for _ in range(3):
                layers += [
                    nn.Conv2d(channels, width, (1, 3), padding=(0, 1), bias=False),
                    nn.BatchNorm2d(width),
                    nn.ReLU(True),
                ]
                channels = width
            if block < 3:
                layers.append(nn.MaxPool2d((1, 2), ceil_mode=True))
        self.blocks, self.head = nn.Sequential(*layers), nn.Linear(channels, ANCHORS * 3)
        self.register_buffer("anchors", torch.ones(ANCHORS))
        with torch.no_grad():
            self.head.weight.mul_(0.1)
            self.head.bias.copy_(torch.tensor([-4.0, 0, 0]).repeat(ANCHORS))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, spectra: Tensor) -> Tensor:
        """(entries, 2, bins) to (entries, cells, anchors, 3)."""
        features = self.blocks(spectra[:, :, None].contiguous(memory_format=torch.channels_last))
        with full_precision(spectra.device):
            return self.head(features[:, :, 0].transpose(1, 2).float()).unflatten(2, (ANCHORS, 3))


def encode(boxes: Boxes, entries: int, n_bins: int, anchors: NDArray) -> Tensor:
    """Return the targets: for a box's best anchor in its two nearest cells, 1, its centre and its log width."""
    cells = -(-n_bins // STRIDE)
    targets = np.zeros((entries, cells, ANCHORS, 3), np.float32)
    log_ratios = np.log(boxes.widths[:, None] / anchors)
    best = np.abs(log_ratios).argmin(axis=1)  # For boxes on one centre, that is the highest overlap.
    places = (boxes.centers + 0.5) * n_bins / STRIDE
    for side in (-0.5, 0.5):
        cell = np.clip(np.floor(places + side), 0, cells - 1).astype(np.int64)
        values = np.ones(len(best)), (places - cell + 0.5) / 2, log_ratios[np.arange(len(best)), best]
        targets[boxes.rows, cell, best] = np.stack(values, axis=1)
    return torch.from_numpy(targets)


def detector_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy of the confidence against the box's IoU, that of the centre, and 20 times the width's error."""
    (confidence, center, width), (is_signal, true_center, true_width) = outputs.unbind(3), targets.unbind(3)
    with torch.no_grad():  # To first order, a box's IoU falls with its log width's error.
        quality = is_signal * torch.exp(-(width - true_width).abs())
    placing = cross_entropy(center, true_center, reduction="none") + _WIDTH_WEIGHT * (width - true_width) ** 2
    total = cross_entropy(confidence, quality, reduction="sum") + (is_signal * placing).sum()
    return total / is_signal.sum().clamp(min=1)


def decode(outputs: Tensor, n_bins: int, anchors: Tensor) -> Boxes:
    confidence, center, width = outputs.unbind(3)
    places = torch.arange(outputs.shape[1], device=outputs.device)[:, None] + 2 * center.sigmoid() - 0.5
    candidates = places * STRIDE / n_bins - 0.5, anchors * width.clamp(-5, 5).exp(), confidence.sigmoid()
    return suppress(*(tensor.flatten(1).cpu().numpy() for tensor in candidates), min_score=0.05, max_iou=0.2)
