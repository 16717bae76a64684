"""The recipes in docs/extending.md, followed from a user's own folder."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from roadsweep.runs.files import read_table
from tests.formats.recordings import write_frame

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text(encoding="utf-8")
QUICK = ["data.height=16", "data.width=48", "trainer.max_epochs=1", "logger=csv"]


def test_every_recipe_sweeps(tmp_path):
    for name, text in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for index in range(40):
        write_frame(tmp_path / "laps" / f"{index:04}_{index % 7 - 3.5}.jpg", index)

    for number, (line, trials) in enumerate(zip(re.findall(r"```sh\n(.*)\n```", PAGE), (2, 4), strict=True)):
        program, *arguments = shlex.split(line)
        command = [Path(sys.executable).with_name(program), *arguments, *QUICK, f"hydra.sweep.dir={number}"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        assert read_table(tmp_path / f"{number}/trials.csv").status.tolist() == ["complete"] * trials
