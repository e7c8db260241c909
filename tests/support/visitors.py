"""Made-up people whose details are planted in traffic, and the way from a capture to a result."""

import gzip
import json
from typing import NamedTuple

from faker import Faker

from tests.support.programs import replaykit


class Person(NamedTuple):
    username: str
    email: str
    name: str
    street: str
    city: str
    card: str


def people(count):
    fake = Faker("en_US")
    fake.seed_instance(7)
    return [
        Person(
            f"{fake.user_name()}{number}x",
            fake.unique.free_email(),
            fake.unique.name(),
            fake.street_address(),
            f"{fake.city()} Heights",
            fake.credit_card_number("visa16"),
        )
        for number in range(count)
    ]


def leaked(planted, *data):
    """The planted values that these bytes hold, as text or as hex."""
    whole = b"\n".join(data).lower()
    spellings = (
        (value, value.encode(encoding))
        for person in planted
        for value in person
        for encoding in ("utf-8", "utf-16-le")
    )
    return {
        value for value, raw in spellings if raw.lower() in whole or raw.hex().encode() in whole
    }


def imported(capture, *options):
    """The workload's path, and the bytes of every file that import wrote."""
    workload = capture.parent / "imported" / "workload.yaml"
    done = replaykit("import", capture, "-o", workload, "--force", *options)
    assert done.returncode == 0, done.stderr
    files = (path.read_bytes() for path in workload.parent.iterdir())
    return workload, [gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data for data in files]


def replayed(workload, target, *options, exit_code=0):
    """result.json of a closed loop with no pauses, which a busy machine cannot make invalid."""
    out = workload.parent / "result"
    load = ("--speed", 0, *(() if "--concurrency" in options else ("--concurrency", 4)))
    done = replaykit("replay", workload, "--target", target, "--out", out, *load, *options)
    assert done.returncode == exit_code, done.stdout + done.stderr
    result = json.loads((out / "result.json").read_text())
    for path in out.iterdir():
        path.unlink()
    return result
