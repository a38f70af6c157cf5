"""A run reuses freed memory, and gives it back at its end."""

import platform
import subprocess
import sys

import pytest

# In a process of its own, since this one has free memory from other tests.
SCRIPT = """
import resource
from pathlib import Path
from foveal.pipeline.reusing_memory import reusing_memory

def faults(size=30_000_000):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    bytearray(b"x") * size
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

def held():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

at_first = held()
with reusing_memory():
    first, again = faults(), faults()
    assert again < first / 10 and held() > at_first + 25e6
assert held() < at_first + 10e6
faults(100_000_000)
assert held() < at_first + 10e6
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_freed_memory_is_kept_during_a_run_and_no_longer():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
