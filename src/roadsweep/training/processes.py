"""This process's place among those that share one run under DDP."""

import os


def started_by_slurm() -> bool:
    """Whether srun started several tasks. In a one-task job, Lightning starts the other processes itself."""
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1


def is_follower() -> bool:
    """Only the first process writes to the run's folder and prints."""
    names = ("SLURM_PROCID",) if started_by_slurm() else ("RANK", "LOCAL_RANK", "NODE_RANK")
    return any(int(os.environ.get(name, 0)) for name in names)
