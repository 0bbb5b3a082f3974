"""Runs the outside suites, lists the failures and prints a table.

A failure is excused if no peer passes the test either. Every other test must pass, except that the
simulated devices may fail 5% of piglit's.
"""

import argparse
import functools
import random
import re
import sys
import textwrap
from collections import Counter

import ggml
import ggml_launches
import hashcat
import piglit
from workers import Worker

SUITES = {suite.__name__: suite for suite in (piglit, ggml, ggml_launches, hashcat)}
ALLOWED_FAILURES = {("piglit", "CUDA"): 0.05, ("piglit", "DSP:SIM"): 0.05}


def judge(suite, files, target, ask_peers, verbose):
    """Runs files on a target, and counts the tests by outcome."""
    counts = Counter()
    with Worker(target) as worker:
        for file in files:
            results = suite.run(worker, file)
            failures = {test: reason for test, reason in results.items() if reason}
            required = ask_peers(file) if failures else set()
            failed = [test for test in failures if test in required]
            counts["passed"] += len(results) - len(failures)
            counts["failed"] += len(failed)
            counts["excused"] += len(failures) - len(failed)
            if failed or verbose:
                excused = len(failures) - len(failed)
                print(f"{target} {file}: {len(failed)} failed, {excused} excused", flush=True)
                for test in (failed or list(failures))[:1]:
                    print(textwrap.indent(f"{test}: {failures[test][:600]}", "    "), flush=True)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; default: all")
    parser.add_argument("-d", "--device", action="append", help="a device, PoCL or Intel")
    parser.add_argument("-k", "--match", default="", help="a regular expression for file names")
    parser.add_argument("-n", "--sample", type=int, help="how many files to pick at random")
    parser.add_argument("-s", "--seed", type=int, default=0)
    parser.add_argument("-v", "--verbose", action="store_true", help="list every file")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)}; there are {', '.join(SUITES)}")

    rows, succeeded = [("Suite", "Device", "Passed", "Failed", "Excused")], True
    for name in options.suites or SUITES:
        suite = SUITES[name]
        if not suite.files():
            sys.exit(f"{name} is not installed; run `scripts/setup.sh suites`")
        files = [file for file in suite.files() if re.search(options.match, file)]
        if options.sample and options.sample < len(files):
            files = sorted(random.Random(options.seed).sample(files, options.sample))
        ask_peers = functools.cache(suite.passed_by_peers)
        for target in options.device or suite.TARGETS:
            counts = judge(suite, files, target, ask_peers, options.verbose)
            allowed = ALLOWED_FAILURES.get((name, target), 0)
            succeeded &= counts["failed"] <= allowed * (counts["passed"] + counts["failed"])
            rows.append((name, target, counts["passed"], counts["failed"], counts["excused"]))
    for row in rows:
        print("{:<15}{:<9}{:>7}{:>8}{:>9}".format(*row))
    sys.exit(not succeeded)


if __name__ == "__main__":
    main()
