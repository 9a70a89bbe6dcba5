"""The classifier head: a small dense network from the receiver's features to a class, a better box and a score."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from crml_baselines.devices import full_precision
from crml_baselines.head_loss import HeadOutput, edge_iou
from crml_baselines.sync.carrier import TRIED
from crml_baselines.sync.receiver import CARRIERS, N_FEATURES, RATE, SNR

MAX_SNR_BELS = 4.5  # Past it, a signal's own skirts hide the noise.
_CARRIER_CHOICES = len(TRIED) + 1  # Each constellation's carrier, or the proposal's own centre.


class Corrections(NamedTuple):
    """The columns of `HeadOutput.corrections`, as tensors or as arrays."""

    center: Any  # From the proposal's, in its widths.
    log_width: Any  # Over the proposal's.
    log_rate: Any  # Of the width that the symbol rate suggests, over the proposal's.
    snr_bels: Any


class ClassifierHead(nn.Module):
    def __init__(self, classes: int, width: int = 192) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            nn.BatchNorm1d(N_FEATURES, affine=False, momentum=0.02), nn.Linear(N_FEATURES, width), nn.SiLU()
        )
        self.blocks = nn.ModuleList(nn.Sequential(nn.Linear(width, width), nn.SiLU()) for _ in range(2))
        self.dense = nn.Linear(width, classes)
        self.trust, self.free = nn.Linear(width, _CARRIER_CHOICES + 2), nn.Linear(width, 5)

    def forward(self, features: Tensor) -> HeadOutput:
        """Each correction is a measurement, as far as it is trusted, plus a free term."""
        with full_precision(features.device):
            hidden = self.trunk(features)
            for block in self.blocks:
                hidden = hidden + block(hidden)
            in_carriers, in_clock = self.trust(hidden).split([_CARRIER_CHOICES, 2], dim=1)
            quality, center, width, rate, snr = self.free(hidden).unbind(1)
            carrier = (in_carriers.softmax(1)[:, CARRIERS] * features[:, CARRIERS]).sum(1)
            for_width, for_rate = (in_clock.sigmoid() * features[:, RATE, None]).unbind(1)
            corrections = Corrections(
                center=carrier + 0.02 * center,
                log_width=for_width + 0.05 * width,
                log_rate=for_rate + 0.05 * rate * (-in_clock[:, -1]).sigmoid(),
                snr_bels=(features[:, SNR] + 0.2 * snr).clamp(max=MAX_SNR_BELS),
            )
            return HeadOutput(self.dense(hidden), quality, torch.stack(corrections, 1))


def _miss(answer: Tensor, truth: Tensor) -> Tensor:
    """Imported data may not know the truth."""
    return torch.where(truth.isnan(), 0, answer - truth.nan_to_num())


def _edges(box: Corrections) -> Tensor:
    half = box.log_width.exp() / 2
    return torch.stack([box.center - half, box.center + half], 1)[:, None]


def box_loss(corrections: Tensor, true_corrections: Tensor) -> tuple[Tensor, Tensor]:
    ours, true = Corrections(*corrections.unbind(1)), Corrections(*true_corrections.unbind(1))
    ious = edge_iou(_edges(ours), _edges(true))
    return ious, (
        8 * torch.hypot(1 - ious, torch.full_like(ious, 0.02))
        + 0.5 * (ours.center - true.center).abs()
        + 0.03 * torch.log1p((_miss(ours.log_rate, true.log_rate) / 0.003) ** 2)
        + 0.3 * _miss(ours.snr_bels, true.snr_bels.clamp(-2, MAX_SNR_BELS)).abs()
    )
