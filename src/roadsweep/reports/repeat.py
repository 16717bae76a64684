"""The shell command that trains candidates with more seeds, and then reports on them."""

import shlex

from hydra.core.override_parser.types import Quote, QuotedString

from roadsweep.reports.candidates import Candidate

_SEEDS = 5


def repeat_command(candidates: list[Candidate]) -> str:
    """`candidates` are the winner and, if it has one, its rival."""
    winner = candidates[0]
    first = winner.result.seed
    in_one_grid = winner.sweep.kind == "grid" and all(each.sweep is winner.sweep for each in candidates)
    if winner.folder and in_one_grid and len(winner.runs) == 1:  # a grid can grow
        seeds = ",".join(map(str, range(first, first + _SEEDS)))
        return shlex.join(["roadsweep", "resume", str(winner.folder), f"seed={seeds}"])

    home = winner.folder or winner.runs[0].path
    out = home.with_name(f"{home.name}-seeds")
    # New seeds, since the one that won may have been lucky.
    lines = [f"for seed in {' '.join(map(str, range(first + 1, first + 1 + _SEEDS)))}; do"]
    for each, role in zip(candidates, ("winner", "rival"), strict=False):
        run_dir = QuotedString(f"{out / role}-${{seed}}", Quote.double).with_quotes()
        train = ["roadsweep", "train", "--config-path", str(each.runs[0].path), "--config-name", "config"]
        lines.append(f"  {shlex.join([*train, f'hydra.run.dir={run_dir}', 'test=true'])} seed=$seed")
    return "\n".join([*lines, f"done; {shlex.join(['roadsweep', 'report', str(out)])}"])
