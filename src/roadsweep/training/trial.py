"""What a run needs to know about the sweep that it belongs to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class TrialContext:
    name: str
    group: str
    params: dict[str, Any]  # by override key
    # Asked after each validation, with its index from 0 and the best monitored value so far.
    should_prune: Callable[[int, float], bool] | None = None
