"""The whole `import`, sanitizing included, beside goaccess and tshark, in CPU time on one file.

python benchmarks/import_speed.py [--lines N] [--requests N] [--rounds N]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from log_reader import write_log
from pcap_reader import cpu_seconds, tshark_command, write_pcap


def import_command(capture):
    output = capture.with_suffix(".yaml")
    return [sys.executable, "-m", "replaykit", "import", capture, "-o", output, "--force"]


def compare(capture, count, peer_command, target, rounds):
    ours, theirs = [], []
    for _ in range(rounds):
        seconds, output = cpu_seconds(import_command(capture))
        assert f"kept {count:,}," in output, "the import missed requests"
        ours.append(seconds)
        theirs.append(cpu_seconds(peer_command)[0])
    peer, ratio = peer_command[0], min(theirs) / min(ours)
    print(f"{capture.name}: {count:,} requests, {capture.stat().st_size / 1e6:.0f} MB")
    for name, seconds in ("replaykit", min(ours)), (peer, min(theirs)):
        print(f"  {name:10} {seconds:6.2f} CPU s  {count / seconds:8,.0f} requests/CPU s")
    print(f"  import is {ratio:.2f}x {peer}; the target is {target}x")
    return ratio >= target


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000, help="0 skips the log")
    parser.add_argument("--requests", type=int, default=100_000, help="0 skips the PCAP")
    parser.add_argument("--rounds", type=int, default=2, help="the best round of each counts")
    options = parser.parse_args()
    met = []
    with tempfile.TemporaryDirectory() as folder:
        log, pcap = Path(folder, "access.log"), Path(folder, "capture.pcap")
        if options.lines:
            write_log(log, options.lines)
            goaccess = ["goaccess", log, "--log-format=COMBINED", "--no-global-config"]
            goaccess += ["--no-progress", "-o", Path(folder, "report.json")]
            met.append(compare(log, options.lines, goaccess, 0.25, options.rounds))
        if options.requests:
            write_pcap(pcap, options.requests)
            met.append(compare(pcap, options.requests, tshark_command(pcap), 0.5, options.rounds))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
