"""One step's deadlines, within a limit for all the steps together. Times are seconds, on the clock of `time.time`."""

import math
from dataclasses import dataclass

PACKING_SECONDS = 8  # For the summary and the archives, once all work has stopped.
_PAUSING_SECONDS = 15  # For a run to end its block and write a checkpoint.
_STARTING_SECONDS = 20  # For a later step to import PyTorch and prepare its validation entries again.
_SCORING_SHARE = 0.08  # Of the limit. No training is planned into it.


@dataclass(frozen=True)
class Step:
    """Either limit may be infinite."""

    started: float
    spent: float  # By earlier steps.
    limit: float
    step_limit: float

    @property
    def is_last(self) -> bool:
        return self.limit < math.inf and self.limit - self.spent <= self.step_limit

    @property
    def stop_at(self) -> float:
        """Whatever still runs then is killed."""
        return self.started + min(self.step_limit, self.limit - self.spent) - PACKING_SECONDS

    @property
    def pause_at(self) -> float:
        """Training pauses then, and nothing more is started."""
        return self.stop_at - _PAUSING_SECONDS

    def training_seconds(self, now: float) -> float:
        """Return the time that is left for training, in this step and the later ones."""
        if self.limit == math.inf:
            return math.inf
        later = max(self.limit - self.spent - self.step_limit, 0)
        lost = math.ceil(later / self.step_limit) * (_STARTING_SECONDS + _PAUSING_SECONDS + PACKING_SECONDS)
        return max(self.pause_at - now + max(later - lost, 0) - _SCORING_SHARE * self.limit, 0)
