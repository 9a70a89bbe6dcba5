"""The judge: a dense network that turns a box's evidence into a class, a better box and a score."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from crml_baselines.devices import full_precision
from crml_baselines.wide.evidence import EVIDENCE


class Verdict(NamedTuple):
    logits: Tensor
    quality: Tensor  # The logit of the share of IoU thresholds, 0.5 to 0.95, that the box will pass.
    moves: Tensor  # Of the low and high edges, in the box's widths; then of the start and the stop, in its lengths.


class BurstJudge(nn.Module):
    def __init__(self, classes: int, width: int = 384) -> None:
        super().__init__()
        self.scale, self.first = nn.BatchNorm1d(EVIDENCE, affine=False, momentum=0.02), nn.Linear(EVIDENCE, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(3)
        )
        self.last, self.dense, self.box = nn.LayerNorm(width), nn.Linear(width, classes), nn.Linear(width, 5)
        nn.init.zeros_(self.box.weight)

    def forward(self, evidence: Tensor) -> Verdict:
        hidden = self.first(self.scale(evidence).clamp(-8, 8)).float()
        for block in self.blocks:
            hidden = hidden + block(hidden)
        with full_precision(evidence.device):
            box = self.box(hidden := self.last(hidden))
            return Verdict(self.dense(hidden), box[:, 0], (0.1 * box[:, 1:]).clamp(-2, 2))


def judge_figures(verdict: Verdict, labels: Tensor, moves: Tensor) -> dict[str, Tensor]:
    """`moves` take each box to the true one. A false box has the label -1."""
    is_real = (labels >= 0).float()
    unit = torch.arange(4, device=moves.device) % 2  # The box itself: from 0 to 1 in frequency and in time.
    ours, theirs = (verdict.moves + unit).view(-1, 2, 2), (moves + unit).view(-1, 2, 2)
    shared = (
        (torch.minimum(ours[..., 1], theirs[..., 1]) - torch.maximum(ours[..., 0], theirs[..., 0])).clamp(min=0).prod(1)
    )
    areas = [(edges[..., 1] - edges[..., 0]).clamp(min=0.01).prod(1) for edges in (ours, theirs)]
    overlap = shared / (areas[0] + areas[1] - shared)
    passed = is_real * ((overlap.detach() - 0.475) / 0.5).clamp(0, 1)
    losses = (
        functional.cross_entropy(verdict.logits, labels.clamp(min=0), reduction="none")
        + 6 * (1 - overlap)
        + 0.5 * (verdict.moves - moves).abs().sum(1)
    )
    loss = (is_real * losses).mean() + 2 * functional.binary_cross_entropy_with_logits(verdict.quality, passed)
    count = is_real.sum().clamp(min=1)
    return {
        "loss": loss,
        "right class": (is_real * (verdict.logits.argmax(1) == labels)).sum() / count,
        "IoU": (is_real * overlap).sum() / count,
    }
