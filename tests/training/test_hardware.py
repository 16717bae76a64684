import platform
import subprocess
import sys

import pytest

# Resident megabytes gained: by a freed tensor inside the block, and after it.
FREE_A_TENSOR = """
import psutil, torch
from roadsweep.training.hardware import reusing_freed_memory
resident = lambda: psutil.Process().memory_info().rss // 10**6
before = resident()
with reusing_freed_memory():
    torch.ones(50_000_000)
    print(resident() - before)
print(resident() - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_freed_memory_is_kept_while_training_and_returned_after():
    during, after = map(int, subprocess.check_output([sys.executable, "-c", FREE_A_TENSOR]).split())
    assert during >= 190
    assert after < 20
