"""Run a command, and print its exit status, output, time and peak memory as JSON."""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    process = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        json.dumps({"status": process.returncode, "output": process.stdout, "seconds": seconds, "peak_gb": peak / 1e9})
    )
