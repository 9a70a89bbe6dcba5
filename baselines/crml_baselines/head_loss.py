"""What the second stage of a `TwoStageModel` gives, and the loss that it learns from."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

FALSE_BOX = -1  # The label of a proposal that is no signal's.
_MIN_SIDE = 0.01  # Of the proposal's. It keeps a box that is turned inside out from having a negative area.


class HeadOutput(NamedTuple):
    logits: Tensor  # (proposals, classes).
    quality: Tensor  # The logit of the fraction of IoU thresholds, 0.5 to 0.95, that the corrected box will pass.
    corrections: Tensor  # (proposals, values), in the model's own units.


def edge_iou(ours: Tensor, theirs: Tensor) -> Tensor:
    """Return `crml.dsp.boxes.iou` with gradients, for boxes of shape (boxes, axes, 2): both edges along each axis.

    >>> edge_iou(torch.tensor([[[0.0, 3]]]), torch.tensor([[[1.0, 4]]])).tolist()
    [0.5]
    """
    (low, high), (true_low, true_high) = ours.unbind(2), theirs.unbind(2)
    shared = (torch.minimum(high, true_high) - torch.maximum(low, true_low)).clamp(min=0).prod(1)
    area, true_area = (sides.clamp(min=_MIN_SIDE).prod(1) for sides in (high - low, true_high - true_low))
    return shared / (area + true_area - shared)


def head_figures(output: HeadOutput, labels: Tensor, ious: Tensor, box_losses: Tensor) -> dict[str, Tensor]:
    """Every proposal trains the quality. Only the true ones train the class and the corrections."""
    is_true = labels != FALSE_BOX
    passed = torch.where(is_true, ((ious.detach() - 0.475) / 0.5).clamp(0, 1), 0)
    losses = functional.cross_entropy(output.logits, labels.clamp(min=0), reduction="none") + box_losses
    quality_loss = functional.binary_cross_entropy_with_logits(output.quality, passed)
    count = is_true.sum().clamp(min=1)
    return {
        "loss": torch.where(is_true, losses, 0).mean() + 2 * quality_loss,
        "right class": (output.logits.argmax(1) == labels).sum() / count,
        "IoU": torch.where(is_true, ious, 0).sum() / count,
    }
