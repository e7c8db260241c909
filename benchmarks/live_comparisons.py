"""False alarms on real traffic: `replaykit compare` between two copies of the demo shop."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from replaykit.demo.process import running_shop

WORKLOAD = Path(__file__).parents[1] / "workloads/incidents/checkout.yaml"


def compare_once(pairs: int, duration: str, rate: int, ignore_under: str) -> dict:
    """The decision on a fresh pair of shops."""
    with (
        running_shop() as baseline,
        running_shop(account=baseline.account) as candidate,
        tempfile.TemporaryDirectory() as out,
    ):
        command = [sys.executable, "-m", "replaykit", "compare", str(WORKLOAD), f"--out={out}"]
        command += [f"--baseline={baseline.url}", f"--candidate={candidate.url}", *baseline.options]
        command += [f"--pairs={pairs}", f"--duration={duration}", f"--rate={rate}"]
        policy = Path(out, "policy.yaml")
        policy.write_text(f"replaykit_policy: 1\nregression: {{ignore_under: {ignore_under}}}\n")
        command.append(f"--policy={policy}")
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode in (1, 2):
            sys.exit(done.stderr)
        return json.loads(Path(out, "decision.json").read_text())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--comparisons", type=int, default=20)
    parser.add_argument("--pairs", type=int, default=12)
    parser.add_argument("--duration", default="1s", help="of one trial")
    parser.add_argument("--rate", type=int, default=200)
    parser.add_argument("--ignore-under", default="1ms", help="the policy's key")
    options = parser.parse_args()
    verdicts: Counter[str] = Counter()
    for number in range(1, options.comparisons + 1):
        decision = compare_once(options.pairs, options.duration, options.rate, options.ignore_under)
        verdicts[decision["verdict"]] += 1
        print(f"{number:3} {decision['verdict']:13} {decision['reasons'][0]}", flush=True)
    print(
        ", ".join(
            f"{verdicts[name]} {name}" for name in ("passed", "inconclusive", "invalid", "failed")
        )
    )
    return 1 if verdicts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
