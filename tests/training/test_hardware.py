import platform
import subprocess
import sys

import pytest

from roadsweep.errors import UserError
from roadsweep.training.hardware import require_kernels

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


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (12, 0), (13, 0)])
def test_a_gpu_with_kernels_is_accepted(capability):
    require_kernels("card", capability, ["sm_75", "sm_86", "sm_90a", "sm_120", "compute_120"])


@pytest.mark.parametrize(("capability", "remedy"), [((7, 0), r"V100 \(sm_70\).*cu126"), ((12, 0), "newer CUDA")])
def test_a_gpu_without_kernels_gets_its_remedy(capability, remedy):
    with pytest.raises(UserError, match=remedy):
        require_kernels("V100", capability, ["sm_75", "sm_86", "sm_90"])
