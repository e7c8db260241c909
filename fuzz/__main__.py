"""Run fuzzers one at a time: python -m fuzz [--seconds N] [--findings DIR] [NAME...]"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

SLOW_SECONDS = 5  # Of CPU time, for one input.


def watched(check, name, folder):
    """`check`, which saves the first input of each kind of fault and then carries on."""
    seen = set()

    def save(kind, data, report):
        if kind not in seen:
            seen.add(kind)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{name}-{kind}").write_bytes(data)
            print(f"finding: {folder}/{name}-{kind}\n{report}", flush=True)

    def run(data):
        began = time.process_time()
        try:
            check(data)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            kind = f"{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
            save(kind, data, traceback.format_exc(-3))
        if time.process_time() - began > SLOW_SECONDS:
            save("slow", data, "")

    return run


def fuzz_here(name, seconds, findings, corpus):
    """Never returns: libFuzzer ends the process."""
    import atheris

    if name.startswith("import"):  # Its input only seeds a generator, so coverage is no guide.
        from fuzz.targets import TARGETS
    else:
        with atheris.instrument_imports(include=["replaykit"]):
            from fuzz.targets import TARGETS
    check, seeds = TARGETS[name]
    for number, seed in enumerate(seeds()):
        (corpus / str(number)).write_bytes(seed)
    options = [f"-max_total_time={seconds}", "-timeout=120", f"-artifact_prefix={findings}/{name}-"]
    run = atheris.instrument_func(watched(check, name, findings))
    atheris.Setup([name, str(corpus), "-max_len=16384", "-print_final_stats=1", *options], run)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--seconds", type=int, default=30, help="for each fuzzer")
    parser.add_argument("--findings", type=Path, default=Path("build/fuzz"))
    parser.add_argument("--corpus", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.corpus:
        fuzz_here(options.names[0], options.seconds, options.findings, options.corpus)

    from fuzz.targets import TARGETS

    if set(options.names) - set(TARGETS):
        parser.error(f"the fuzzers are: {' '.join(TARGETS)}")
    options.findings.mkdir(parents=True, exist_ok=True)
    failed = False
    for name in options.names or TARGETS:
        with tempfile.TemporaryDirectory() as scratch:
            os.mkdir(corpus := os.path.join(scratch, "corpus"))
            limits = [f"--seconds={options.seconds}", f"--findings={options.findings}"]
            done = subprocess.run(
                [sys.executable, "-m", "fuzz", name, *limits, f"--corpus={corpus}"],
                env={**os.environ, "TMPDIR": scratch},
                capture_output=True,
                text=True,
                errors="replace",
            )
        runs = re.search(r"number_of_executed_units: (\d+)", done.stderr)
        print(
            f"{name}:", f"{runs[1]} inputs" if runs and not done.returncode else done.stderr[-3000:]
        )
        print(done.stdout, end="", flush=True)
        failed |= bool(done.returncode or "finding:" in done.stdout)
    sys.exit(failed)


main()
