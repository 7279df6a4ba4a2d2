"""Fits many awkward problems, and rechecks each proof. It fails if any proof is false."""

import argparse
import sys
from collections import Counter

from joblib import Parallel, delayed

from tests.campaign.problems import CLASSIFIERS, OTHERS, problem
from tests.campaign.trial import FAULTS, trial


def runs_only_on_the_cpu(model):
    is_joint = getattr(model, "multi_class", "ovr") not in ("ovr", "ovo")
    is_sparse = getattr(model, "penalty", "l2") != "l2"
    return is_joint or is_sparse or getattr(model, "solver", None) == "coordinate"


def run(seed, index, kinds, max_time, device):
    drawn = problem(seed, index, kinds)
    if "device" in drawn.model.get_params() and not runs_only_on_the_cpu(drawn.model):
        drawn.model.device = device
    findings, figures = trial(drawn, max_time)
    setting = "default" if drawn.is_default else "other"
    return (drawn.kind, setting), findings, f"{index}: {drawn}: {figures}"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.campaign", description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("seed", type=int)
    parser.add_argument("--first", type=int, default=0, help="the number of the first problem")
    parser.add_argument("--kinds", nargs="+", default=CLASSIFIERS + OTHERS, help="the estimators")
    parser.add_argument("--max-time", type=float, default=2, help="seconds for each fit")
    parser.add_argument("--device", default="cpu", help="for the estimators that take one")
    parser.add_argument(
        "--show", nargs="+", default=[], help="more findings to list, such as short"
    )
    options, counts = parser.parse_args(), {}
    indices = range(options.first, options.first + options.count)
    jobs = (
        delayed(run)(options.seed, k, options.kinds, options.max_time, options.device)
        for k in indices
    )
    for group, findings, story in Parallel(-1, return_as="generator")(jobs):
        counts.setdefault(group, Counter()).update(["problems", *findings])
        if findings & {*FAULTS, *options.show}:
            print(sorted(findings), story, flush=True)
    for group, found in sorted(counts.items()):
        print(*group, dict(found))
    sys.exit(any(FAULTS & found.keys() for found in counts.values()))


if __name__ == "__main__":
    main()
