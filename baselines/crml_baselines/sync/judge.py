"""The judge: a small dense network that turns the receiver's evidence into a class, a better box and a score."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from crml_baselines.devices import full_precision
from crml_baselines.sync.receiver import CARRIERS, EVIDENCE, RATE, SNR

HIGHEST_SNR = 4.5  # In bels. Past it, a signal's own skirts hide the noise.


class Verdict(NamedTuple):
    """Centres are in the detector's widths from its centre. Widths, and rates times 1.2, are logs against its width."""

    logits: Tensor
    quality: Tensor  # The logit of the share of IoU thresholds, 0.5 to 0.95, that the box will pass.
    center: Tensor
    width: Tensor
    rate: Tensor
    snr: Tensor  # In bels.


class Judge(nn.Module):
    def __init__(self, classes: int, width: int = 192) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            nn.BatchNorm1d(EVIDENCE, affine=False, momentum=0.02), nn.Linear(EVIDENCE, width), nn.SiLU()
        )
        self.blocks = nn.ModuleList(nn.Sequential(nn.Linear(width, width), nn.SiLU()) for _ in range(2))
        self.dense, self.trust, self.free = nn.Linear(width, classes), nn.Linear(width, RATE + 3), nn.Linear(width, 5)

    def forward(self, evidence: Tensor) -> Verdict:
        """Each answer is a measurement, as far as it is trusted, plus a free correction."""
        with full_precision(evidence.device):
            hidden = self.trunk(evidence)
            for block in self.blocks:
                hidden = hidden + block(hidden)
            trust, (quality, center, width, rate, snr) = self.trust(hidden), self.free(hidden).unbind(1)
            carrier = (trust[:, :-2].softmax(1)[:, :-1] * evidence[:, CARRIERS]).sum(1)
            for_width, for_rate = (trust[:, -2:].sigmoid() * evidence[:, RATE, None]).unbind(1)
            rate = for_rate + 0.05 * rate * (-trust[:, -1]).sigmoid()
            snr = (evidence[:, SNR] + 0.2 * snr).clamp(max=HIGHEST_SNR)
            return Verdict(self.dense(hidden), quality, carrier + 0.02 * center, for_width + 0.05 * width, rate, snr)


def _miss(answer: Tensor, truth: Tensor) -> Tensor:
    """Imported data may not know the truth."""
    return torch.where(truth.isnan(), 0, answer - truth.nan_to_num())


def judge_figures(verdict: Verdict, labels: Tensor, targets: Tensor) -> dict[str, Tensor]:
    """`targets` holds the true centre, width, rate and SNR in the verdict's units. A false box has the label -1."""
    center, width, rate, snr = targets.unbind(1)
    is_real, ours, theirs = (labels >= 0).float(), verdict.width.exp(), width.exp()
    shared = torch.minimum((ours + theirs) / 2 - (verdict.center - center).abs(), torch.minimum(ours, theirs)).clamp(
        min=0
    )
    overlap = shared / (ours + theirs - shared)
    passed = is_real * ((overlap.detach() - 0.475) / 0.5).clamp(0, 1)
    losses = (
        functional.cross_entropy(verdict.logits, labels.clamp(min=0), reduction="none")
        + 8 * torch.hypot(1 - overlap, torch.full_like(overlap, 0.02))
        + 0.5 * (verdict.center - center).abs()
        + 0.03 * torch.log1p((_miss(verdict.rate, rate) / 0.003) ** 2)
        + 0.3 * _miss(verdict.snr, snr.clamp(-2, HIGHEST_SNR)).abs()
    )
    loss = (is_real * losses).mean() + 2 * functional.binary_cross_entropy_with_logits(verdict.quality, passed)
    return {
        "loss": loss,
        "right class": (is_real * (verdict.logits.argmax(1) == labels)).sum() / is_real.sum().clamp(min=1),
    }
