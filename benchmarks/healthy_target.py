"""How often experiments and diagnosis cry wolf on a healthy shop, and miss a planted fault.

python benchmarks/healthy_target.py --runs 20
python benchmarks/healthy_target.py --runs 3 --planted
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from replaykit.demo.process import RunningShop, running_shop

SUPPORT = Path(__file__).parents[1] / "tests" / "support"
PRODUCT, CHECKOUT = SUPPORT / "shop_product.yaml", SUPPORT / "shop_checkout.yaml"
# (Fault, command, workload, the right answer)
HEALTHY = [
    (None, "overlap", PRODUCT, "none"),
    (None, "ladder", PRODUCT, "none flat"),
    (None, "hot-key", PRODUCT, "none"),
    (None, "mix", CHECKOUT, "none"),
    (None, "diagnose", CHECKOUT, "no cause"),
]
SINGLE_RUN_CAUSES = (
    "cold_start", "periodic_pause", "drift", "bimodal", "rate_limit", "network_jitter",
    "connection_churn",
)  # fmt: skip
PLANTED = [
    ("one_lock", "overlap", CHECKOUT, "contention"),
    ("one_lock", "ladder", PRODUCT, "contention queue"),
    ("pool", "ladder", PRODUCT, "contention cliff 4"),
    ("retries", "ladder", PRODUCT, "contention superlinear"),
    ("record_lock", "hot-key", CHECKOUT, "contention confirmed"),
    ("shared_lock", "mix", CHECKOUT, "contention confirmed"),
    *((cause, "diagnose", CHECKOUT, cause) for cause in SINGLE_RUN_CAUSES),
]


def replaykit(*arguments: object) -> str:
    command = [sys.executable, "-m", "replaykit", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode in (1, 2):
        sys.exit(done.stderr)
    return done.stdout


def answer(shop: RunningShop, command: str, workload: Path, out: Path) -> str:
    usual = [workload, "--target", shop.url, *shop.options, "--out", out]
    if command == "diagnose":
        replaykit("replay", *usual, "--rate", 70, "--duration", "8s")
        causes = json.loads(replaykit("diagnose", out, "--json"))["causes"]
        return causes[0]["cause"] if causes else "no cause"
    replaykit("experiment", command, *usual, "--duration", "1s", "--repeats", 3)
    found = json.loads((out / "experiment.json").read_text())
    words = [
        found["finding"],
        found["shape"],
        found["allowance"],
        found["confirmed"] and "confirmed",
    ]
    return " ".join(str(word) for word in words if word)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--planted", action="store_true", help="switch faults on instead")
    parser.add_argument("--only", nargs="+", help="commands, such as ladder or diagnose")
    parser.add_argument("--keep", type=Path, help="a folder for the results")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for fault, command, workload, right in PLANTED if options.planted else HEALTHY:
            if options.only and command not in options.only:
                continue
            answers: Counter[str] = Counter()
            for run in range(options.runs):
                out = Path(options.keep or scratch, f"{fault or 'healthy'}-{command}-{run}")
                with running_shop(*filter(None, [fault])) as shop:
                    answers[answer(shop, command, workload, out)] += 1
            hits = answers.pop(right, 0)
            print(
                f"{fault or 'healthy':17}{command:9}{right:24}{hits} of {options.runs}"
                f"  load average {os.getloadavg()[1]:.1f}  {dict(answers) or ''}",
                flush=True,
            )


if __name__ == "__main__":
    main()
