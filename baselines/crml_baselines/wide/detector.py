"""The detector: a small U-Net over spectrograms, with a box for each cell of 4 bins by 4 frames."""

import itertools

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from crml.dsp.boxes import Boxes, suppress
from crml.dsp.levels import noise_floor
from crml.dsp.spectrum import frame_power
from crml.dsp.windows import centring, tukey_window
from crml_baselines.devices import full_precision

N_SAMPLES, FRAMES, BINS, STRIDE = 16_384, 64, 256, 4
ROWS, COLUMNS = FRAMES // STRIDE, BINS // STRIDE
TONE_BINS = 6  # A box of fewer bins of its own length is a tone's.
_CANDIDATES = 48
_MIN_FLOOR = 1e-7  # Of the mean power.
# The last axis of the outputs, which have the first two as logits. The targets add a weight.
_NEARNESS, _TONE, _OFFSETS, _LOG_SIZES, _WEIGHT = 0, 1, slice(2, 4), slice(4, 6), 6


def _power(samples: NDArray[np.complex64], size: int, hop: int, tapered: float) -> Tensor:
    """Return (entries, frames, bins), scaled so that noise has its own power. Frame k is centred on (k + 1/2) hops."""
    padded = np.pad(samples, ((0, 0), ((size - hop) // 2,) * 2)) if size > hop else samples
    window = tukey_window(size, tapered)
    frames = np.lib.stride_tricks.sliding_window_view(padded, size, axis=1)[:, ::hop]
    unit_window = (centring(window) / np.linalg.norm(window)).astype(np.complex64)
    return torch.from_numpy(frame_power(frames, unit_window, norm="backward"))


def spectrograms(samples: NDArray[np.complex64]) -> tuple[Tensor, NDArray[np.float32]]:
    """Return the network's input, of shape (entries, 4, FRAMES, BINS), and each entry's noise power.

    Two planes are one spectrogram, for weak and for strong signals. The others keep the largest of many finer bins,
    in which a tone stands out.

    >>> from crml.dsp.samples import white_noise
    >>> planes, floors = spectrograms(2 * white_noise(N_SAMPLES, seed=0)[None])
    >>> tuple(planes.shape), round(floors.item())
    ((1, 4, 64, 256), 4)
    """
    count = len(samples)
    power = _power(samples, BINS, BINS // 2, 1).view(count, FRAMES, 2, BINS).mean(2)
    patches = functional.avg_pool2d(power[:, None], 8).flatten(1)
    floors = torch.from_numpy(noise_floor(patches.numpy(), patches.shape[1] // 6 - 1, bias=0.88))
    floors = floors + _MIN_FLOOR * patches.mean(1, keepdim=True) + 1e-30
    planes, scale = torch.empty(count, FRAMES, BINS, 4), 1 / floors[:, :, None]
    planes[..., 0], planes[..., 1] = power * (scale / 4), power * (scale / 200)
    for plane, (size, hop) in enumerate(((2048, 1024), (8192, 4096)), 2):
        peaks = _power(samples, size, hop, 0.5).unflatten(2, (BINS, -1)).amax(3) * (scale / 8)
        planes[..., plane] = peaks.repeat_interleave(hop * FRAMES // N_SAMPLES, 1)
    return planes.add_(1).log_().permute(0, 3, 1, 2), floors[:, 0].numpy()


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - stride + 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(True))


class BurstDetector(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (48, 64, 96, 96)) -> None:
        super().__init__()
        self.stem = _convolution(4 * STRIDE**2, widths[0], 1)
        self.downs = nn.ModuleList(_convolution(a, b, stride=2) for a, b in itertools.pairwise(widths))
        self.narrowings = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in itertools.pairwise(widths))
        self.befores = nn.ModuleList(_convolution(width, width) for width in widths)
        self.afters = nn.ModuleList(_convolution(width, width) for width in widths)
        self.head = nn.Linear(widths[0], 6)
        with torch.no_grad():
            self.head.weight.mul_(0.1)
            self.head.bias.copy_(torch.tensor([-4.0, -2, 0, 0, 1, 1.5]))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, planes: Tensor) -> Tensor:
        """To (entries, ROWS, COLUMNS, 6): the logits of a centre and of a tone; then, in frequency and in time, the
        offsets to that centre, and the logs of the box's sizes, all in cells.
        """
        cells = planes.permute(0, 2, 3, 1).reshape(-1, ROWS, STRIDE, COLUMNS, 4 * STRIDE).transpose(2, 3).flatten(3)
        maps, skips = self.stem(cells.permute(0, 3, 1, 2)), []
        for level, before in enumerate(self.befores):
            maps = self.downs[level - 1](maps) if level else maps
            skips.append(maps := maps + before(maps))
        for level in reversed(range(len(skips))):
            if level < len(self.narrowings):
                maps = skips[level] + functional.interpolate(self.narrowings[level](maps), scale_factor=2)
            maps = maps + self.afters[level](maps)
        with full_precision(planes.device):
            logits, offsets, log_sizes = self.head(maps.permute(0, 2, 3, 1).float()).split(2, dim=3)
            # A wide box's centre can be many cells away, so offsets count in parts of the box.
            offsets = offsets * (1 + log_sizes.detach().clamp(max=5).exp() / 8)
            return torch.cat([logits, offsets, log_sizes], 3)


def encode(boxes: Boxes, entries: int) -> Tensor:
    """Return for each cell its nearness to a centre, from 0 to 1, what `forward` should give, and the box's weight."""
    targets = np.zeros((entries, ROWS, COLUMNS, 7), np.float32)
    lengths = boxes.extent.duration
    sizes = np.stack([np.maximum(boxes.widths, 0.5 / BINS) * COLUMNS, lengths * ROWS], axis=1)
    across = (boxes.centers[:, None] + 0.5) * COLUMNS - (np.arange(COLUMNS) + 0.5)
    along = boxes.times.mean(axis=1, keepdims=True) * ROWS - (np.arange(ROWS) + 0.5)
    spreads = np.maximum(0.14 * sizes, [0.45, 0.7])
    factors = [
        np.exp(-((offsets / spread[:, None]) ** 2) / 2)
        for offsets, spread in zip((across, along), spreads.T, strict=True)
    ]
    nearness = (factors[0] / factors[0].max(axis=1, keepdims=True))[:, None] * (
        factors[1] / factors[1].max(axis=1, keepdims=True)
    )[:, :, None]
    which, row, column = np.nonzero(nearness > 0.03)
    order = np.argsort(nearness[which, row, column], kind="stable")  # The nearest box is written last.
    which, row, column = which[order], row[order], column[order]
    is_tone, near = boxes.widths * lengths * N_SAMPLES < TONE_BINS, nearness[which, row, column]
    values = (
        near,
        is_tone[which],
        across[which, column],
        along[which, row],
        *np.log(sizes[which]).T,
        near / nearness.sum(axis=(1, 2))[which],
    )
    targets[boxes.rows[which], row, column] = np.stack(values, axis=1)
    return torch.from_numpy(targets)


def detector_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """Every box counts alike, whatever its size."""
    nearness, weights = targets[..., _NEARNESS], targets[..., _WEIGHT]
    shifts = (outputs[..., _OFFSETS] - targets[..., _OFFSETS]).abs() / targets[..., _LOG_SIZES].exp().clamp(min=0.5)
    placing = 4 * shifts.sum(3) + 2 * (outputs[..., _LOG_SIZES] - targets[..., _LOG_SIZES]).abs().sum(3)
    placing = placing + cross_entropy(outputs[..., _TONE], targets[..., _TONE], reduction="none")
    cell_weights = torch.where(nearness > 0, 3 * weights / nearness.clamp(min=0.01), 0.5).clamp(max=1)
    finding = cross_entropy(outputs[..., _NEARNESS], nearness, cell_weights, reduction="sum")
    return (finding + (weights * placing).sum()) / weights.sum().clamp(min=1)


def decode(outputs: Tensor) -> Boxes:
    """Each peak's box is the mean of its neighbourhood's. A tone's has no width, as the grid is too coarse for it."""
    nearness = outputs[..., _NEARNESS].sigmoid()[:, None]
    cells = torch.stack(torch.meshgrid(torch.arange(COLUMNS), torch.arange(ROWS), indexing="xy"), 2) + 0.5
    places, log_sizes = outputs[..., _OFFSETS] + cells, outputs[..., _LOG_SIZES].clamp(-4, 4.2)
    facts = torch.cat([outputs[..., _TONE, None], places, log_sizes], 3).permute(0, 3, 1, 2)
    weights = nearness**3 + 1e-12
    facts = functional.avg_pool2d(facts * weights, 3, 1, 1) / functional.avg_pool2d(weights, 3, 1, 1)
    peaks = nearness.where(nearness == functional.max_pool2d(nearness, 3, 1, 1), 0)
    scores, best = peaks.flatten(1).topk(_CANDIDATES)
    tone, center, middle, width, length = (
        facts.flatten(2).gather(2, best[:, None].expand(-1, 5, -1)).double().numpy().transpose(1, 0, 2)
    )
    middle, half = np.clip(middle / ROWS, 0.01, 0.99), np.maximum(np.exp(length) / ROWS, 0.02) / 2
    spans = np.stack([middle - half, middle + half], axis=2).clip(0, 1)
    widths = np.where(tone > 0, 1 / BINS, np.maximum(np.exp(width) / COLUMNS, 1.001 / BINS))
    boxes = suppress(
        np.clip(center / COLUMNS - 0.5, -0.5, 0.5),
        widths,
        scores.numpy(),
        min_score=0.03,
        max_iou=0.3,
        spans=spans,
    )
    return boxes._replace(widths=np.where(boxes.widths == 1 / BINS, 0, boxes.widths))
