"""Time everything, and rewrite the tables of docs/performance.md. Run nothing else meanwhile."""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks.speed.timing import replace_tables

WITH_PEERS = ("scenes", "families", "radar")
PARTS = (*WITH_PEERS, "scale", "functions", "scoring", "baselines", "recordings")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--peers", required=True, help="the Python of the peers' environment")
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
options = parser.parse_args()
for part in options.only:  # Each has a process of its own, so that none inherits another's memory or threads.
    command = [sys.executable, "-m", f"benchmarks.speed.{part}"]
    if part in WITH_PEERS:
        command += ["--peers", options.peers]
    print(printed := subprocess.check_output(command, text=True), flush=True)
    replace_tables(Path("docs/performance.md"), printed)
