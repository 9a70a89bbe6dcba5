"""The classifier head: a dense network from a box's features to a class, a better box and a score.

Its corrections move the low and high edges, in the box's widths; then the start and the stop, in its durations.
"""

import torch
from torch import Tensor, nn

from crml_baselines.devices import full_precision
from crml_baselines.head_loss import HeadOutput, edge_iou
from crml_baselines.wide.features import N_FEATURES


class ClassifierHead(nn.Module):
    def __init__(self, classes: int, width: int = 384) -> None:
        super().__init__()
        self.scale, self.first = nn.BatchNorm1d(N_FEATURES, affine=False, momentum=0.02), nn.Linear(N_FEATURES, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(3)
        )
        self.last, self.dense, self.box = nn.LayerNorm(width), nn.Linear(width, classes), nn.Linear(width, 5)
        nn.init.zeros_(self.box.weight)

    def forward(self, features: Tensor) -> HeadOutput:
        hidden = self.first(self.scale(features).clamp(-8, 8)).float()
        for block in self.blocks:
            hidden = hidden + block(hidden)
        with full_precision(features.device):
            quality, moves = self.box(hidden := self.last(hidden)).split([1, 4], dim=1)
            return HeadOutput(self.dense(hidden), quality.squeeze(1), (0.1 * moves).clamp(-2, 2))


def box_loss(corrections: Tensor, true_corrections: Tensor) -> tuple[Tensor, Tensor]:
    proposal = torch.arange(4, device=corrections.device) % 2  # From 0 to 1, in frequency and in time.
    ious = edge_iou((corrections + proposal).view(-1, 2, 2), (true_corrections + proposal).view(-1, 2, 2))
    return ious, 6 * (1 - ious) + 0.5 * (corrections - true_corrections).abs().sum(1)
