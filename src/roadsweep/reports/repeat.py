"""The command that trains candidates again with several seeds, and reports on them."""

import shlex

from roadsweep.reports.candidates import Candidate

_SEEDS = "seed=0,1,2,3,4"


def repeat_command(candidates: list[Candidate]) -> str:
    candidates = list(dict.fromkeys(candidates))
    home = candidates[0].folder or candidates[0].runs[0].path
    out = home.with_name(f"{home.name}_seeds")
    lines = [
        [
            *("roadsweep", "train", "-m", *each.sweep.overrides),
            *(f"{key}={value}" for key, value in each.trial.params.items()),
            *(_SEEDS, f"hydra.sweep.dir={out / name}"),
        ]
        for each, name in zip(candidates, ("winner", "rival"), strict=False)
    ]
    return " &&\n".join(map(shlex.join, [*lines, ["roadsweep", "report", str(out)]]))
