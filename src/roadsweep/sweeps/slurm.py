"""Learning from `squeue` that a job has ended. submitit asks `sacct`, which answers only where there is accounting."""

from submitit.core.core import InfoWatcher
from submitit.slurm.slurm import SlurmJob

_FORGOTTEN = "no longer listed"  # as an ended job is after some minutes, and a cancelled part of an array at once
# PREEMPTED and NODE_FAIL are not among these, since Slurm may requeue such a job.
_ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "OUT_OF_MEMORY", "TIMEOUT", _FORGOTTEN}


class QueueWatcher(InfoWatcher):
    """submitit calls `squeue` through this ever less often, down to once a minute."""

    def _make_command(self) -> list[str]:
        return ["squeue", "--me", "--all", "--array", "--states=all", "--noheader", "--format=%i %T"]

    def read_info(self, string: bytes | str) -> dict[str, dict[str, str]]:
        text = string.decode() if isinstance(string, bytes) else string
        states = dict.fromkeys(self._info_dict, _FORGOTTEN) | dict(map(str.split, text.splitlines()))
        return {job: {"State": state} for job, state in states.items()}

    def get_state(self, job_id: str, mode: str = "standard") -> str:
        return self.get_info(job_id, mode).get("State", "UNKNOWN")

    def is_done(self, job_id: str, mode: str = "standard") -> bool:
        return self.get_state(job_id, mode) in _ENDED


def watch_the_queue() -> None:
    SlurmJob.watcher = QueueWatcher()  # type: ignore[assignment]
