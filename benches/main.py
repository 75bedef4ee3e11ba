"""Runs the benchmark and prints a Markdown table. It exits 1 if a target is missed."""

from __future__ import annotations

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

import calls
import client
import config
import digest
import following
import piped
import scan
import terminal
import waiting
from measure import Bench

import hooks

GROUPS = {
    "hooks": hooks.rows,
    "config": config.rows,
    "scan": scan.rows,
    "digest": digest.rows,
    "piped": piped.rows,
    "terminal": terminal.rows,
    "waiting": waiting.rows,
    "following": following.rows,
    "client": client.rows,
    "calls": calls.rows,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--script", type=Path, help="the bash guard, as the guard's peer")
    parser.add_argument("--only", choices=GROUPS, action="append", help="run this group of rows")
    options = parser.parse_args()
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{os.cpu_count()} cores of {processor.group(1) if processor else 'an unnamed processor'}\n")
    print("| Work | Measured | Peer | Result | Target |\n|---|---|---|---|---|")
    missed = False
    for name in options.only or GROUPS:
        with tempfile.TemporaryDirectory() as folder:
            for row in GROUPS[name](Bench(Path(folder), options.script)):
                print(row.markdown(), flush=True)
                missed |= not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
