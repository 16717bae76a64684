"""Run the commands of docs/tutorial.md in a scratch folder, and fail at the first that fails.

They are the page's `sh` and `python` blocks, in order, less the lines that end in a "# not run in CI" comment.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

CHECKOUT = Path(__file__).resolve().parents[1]
OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "ORT_DISABLE_TELEMETRY": "1"}
PREAMBLE = """
set -eo pipefail
trap 'echo "$ $BASH_COMMAND" >&2' DEBUG
"""


def script_of(page: str) -> str:
    """One shell script, so that a variable set in one block holds in the next."""
    lines = []
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if language == "python":
            lines.append(f"python - <<'END'\n{code}END")
        else:
            lines += [line for line in code.splitlines() if "# not run in CI" not in line]
    if not lines:
        sys.exit("The tutorial has no commands.")
    return "\n".join(lines)


def main() -> int:
    """The script's exit status."""
    script = script_of((CHECKOUT / "docs/tutorial.md").read_text(encoding="utf-8"))
    with TemporaryDirectory() as scratch:
        for name in (".venv", "examples"):
            Path(scratch, name).symlink_to(CHECKOUT / name)
        private = {name: f"{scratch}/{name}" for name in ("ROADSWEEP_CACHE", "XDG_STATE_HOME", "WANDB_DATA_DIR")}
        shell, environment = ["bash", "-c", PREAMBLE + script], os.environ | private | OFFLINE
        return subprocess.run(shell, cwd=scratch, env=environment, stdin=subprocess.DEVNULL).returncode


if __name__ == "__main__":
    sys.exit(main())
