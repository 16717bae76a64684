"""What a run was scored on, and against what. Scores compare only between runs on an equal footing."""

from collections.abc import Hashable

from roadsweep.runs.run import RunResult

Footing = tuple[tuple[str, Hashable], ...]  # named facts, with settings before what follows from them

# The data's settings that choose the scored samples or change their scores, and that its fingerprint need not show.
_SCORING_KEYS = ("whole_drives", "protocol", "laser_cap_m", "laser_crop", "focal_px", "baseline_m")


def footing_on_test(result: RunResult) -> Footing:
    """A run shares this with its retrained twin, which has no validation."""
    return (
        ("task", result.task),
        *(_setting(result, key) for key in _SCORING_KEYS),
        ("fingerprint", result.data.get("fingerprint")),
        ("reference", result.data.get("validation_reference")),
        ("test samples", result.samples.get("test")),
    )


def footing_on_validation(result: RunResult) -> Footing:
    """Runs may compete if this is equal. It includes the test split, which settles where validation ends."""
    return (*footing_on_test(result), _setting(result, "val_fraction"), ("validation samples", _validated(result)))


def _setting(result: RunResult, key: str) -> tuple[str, Hashable]:
    value = result.config["data"].get(key)
    return f"data.{key}", str(value) if isinstance(value, dict) else value


def _validated(result: RunResult) -> int:
    """How many validation samples were scored, to the batch where the limit is a fraction."""
    count, limit = result.samples["val"], result.config["trainer"].get("limit_val_batches")
    if isinstance(limit, int):
        return int(min(count, limit * result.config["data"]["batch_size"]))
    return count if limit is None else round(count * limit)
