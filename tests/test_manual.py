"""The manual's commands, scripts and YAML work, and its links lead somewhere.

The tutorial has a test of its own, in test_tutorial.py.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import typer
import yaml

from replaykit.analysis.gates.incidents import find_incidents
from replaykit.analysis.gates.policy_file import load_policy
from replaykit.cli.main import build_app
from replaykit.sanitize.policy import load_privacy_policy
from replaykit.workload.load import load_workload
from tests.support.captures import combined
from tests.support.manual import blocks, stated_exit
from tests.support.programs import ROOT, replaykit
from tests.support.shop import CHECKOUT, record_purchase, running_shop

PAGES = {page.name: page for page in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]}
COMMANDS = typer.main.get_command(build_app()).commands
TEXTS = {name: page.read_text() for name, page in PAGES.items()}
# These wait for traffic, need servers of their own, or reach a verdict from live timings alone.
# Their own tests run them.
ONLY_PARSED = re.compile(
    r"^(record|serve|submit|demo|experiment|capacity|init) |--cluster|--descriptor-set"
    r"|--target \S*(redis|postgres|tcp|udp|grpcs?|wss?)://"
)
# A busy machine falls behind a schedule, so a few iterations take the place of a page's load.
SCHEDULE = {"--rate", "--duration", "--warmup", "--stage", "--burst", "--pairs", "--speed"}
BRIEF = ["--iterations", "10", "--speed", "0"]
# No machine is slow enough to break these limits.
LENIENT_GATE = """
replaykit_policy: 1
latency: {overall: {p50: 1h}}
regression: {metrics: [p50], steps: [overall], ignore_under: 1h, run_noise: 5%, baseline: optional}
"""


def commands(text):
    """The arguments and the exit code of each replaykit command in a page's shell blocks."""
    lines = "\n".join(blocks(text, "sh", "console")).replace("\\\n", " ").splitlines()
    found = filter(None, (re.match(r"(?:\$ | *)replaykit (.*?)(?: &)?$", line) for line in lines))
    return [(shlex.split(line[1], comments=True), stated_exit(line[1])) for line in found]


@pytest.fixture(scope="module")
def shop():
    with running_shop() as running:
        yield running


@pytest.fixture(scope="module")
def user_files(shop, tmp_path_factory):
    """The files that the pages take for granted."""
    folder = tmp_path_factory.mktemp("manual")
    for name in "workloads", "fixtures":
        shutil.copytree(ROOT / name, folder / name)
    record_purchase(shop, folder / "incident.har")
    shutil.copy(folder / "incident.har", folder / "checkout.har")
    for name in "incident.pcap", "tls.pcap":
        shutil.copy(ROOT / "fixtures/captures/protocols.pcap", folder / name)
    log = (
        combined(f"POST /api/{route} HTTP/1.1", client=f"10.0.0.{n}", second=n)
        for n in range(9)
        for route in ("carts", "orders")
    )
    texts = {
        "access.log": "".join(log),
        "own.log": '10.0.0.1 [2025-03-01T12:00:00Z] shop.example "GET / HTTP/1.1" 200 0.01 abc\n',
        "app.jsonl": json.dumps({"http": {"verb": "GET", "route": "/"}, "at": 1.74e9, "took": 5}),
        "order.json": "{}",
        "keys.log": f"CLIENT_RANDOM {'0' * 64} {'0' * 96}\n",
        "shop.log": "",
        "events.csv": "".join(blocks(TEXTS["history.md"], "csv")),
        "users.csv": "username,password\n{username},{password}\n".format(**shop.inputs),
        "checkout.yaml": CHECKOUT.read_text(),
        "slo.yaml": LENIENT_GATE,
        "privacy.yaml": "replaykit_privacy: 1\n",
        "stand-ins.key": os.urandom(16).hex(),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    (fixture,) = folder.glob("workloads/incidents/*.incident.yaml")
    incident = yaml.safe_load(fixture.read_text())
    del incident["profile"]
    lenient = {"load": {"iterations": 1}, "gate": {"errors": {"overall": {"max": 0}}}}
    fixture.write_text(yaml.safe_dump(incident | lenient))
    stored = folder / "runs/today"
    done = replaykit(
        "replay", CHECKOUT, "--target", shop.url, *shop.options, *BRIEF, "--out", stored
    )
    assert done.returncode == 0, done.stdout
    for name in "main", "pr-7-nightly":
        shutil.copytree(stored, folder / "runs" / name)
    return folder


@pytest.fixture
def workspace(user_files, tmp_path):
    return shutil.copytree(user_files, tmp_path / "home")


def on_loopback(arguments, shop):
    """The same command, aimed at the test's own shop, and independent of the machine's speed."""
    result = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        name = argument.partition("=")[0]
        if SCHEDULE & {before, argument}:
            continue
        if re.match(r"(\w+=)?https?://", argument):
            argument = shop.url + "/metrics" * (before == "--telemetry")
        elif before == "--var" and name in shop.inputs:
            argument = f"{name}={shop.inputs[name]}"
        elif before == "--key-file":
            argument = "stand-ins.key"
        elif argument == "access.log" and "--log-format" in arguments:
            argument = "own.log"
        result.append(argument)
    assert all(argument.startswith(shop.url) for argument in result if "://" in argument)
    command, is_live = arguments[0], shop.url in result
    if command == "import" and "--update" not in result:
        result.append("--force")
    if command == "compare":
        result += ["--policy", "slo.yaml", *["--pairs", "3"] * is_live]
    if command in ("replay", "compare", "shrink") and is_live and "--debug" not in result:
        result += BRIEF
    return result


@pytest.mark.parametrize(
    "name", [name for name, text in TEXTS.items() if commands(text) and name != "tutorial.md"]
)
def test_commands_run(name, shop, workspace, monkeypatch):
    inputs = {f"REPLAYKIT_VAR_{key.upper()}": value for key, value in shop.inputs.items()}
    log = (workspace / "access.log").read_text()
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("REPLAYKIT_RUNNER", "https://runner.example")
    for arguments, code in commands(TEXTS[name]):
        COMMANDS[arguments[0]].make_context(arguments[0], arguments[1:])  # Raises on bad usage.
        if not ONLY_PARSED.search(" ".join(arguments) + " "):
            done = replaykit(*on_loopback(arguments, shop), cwd=workspace, env=inputs, input=log)
            assert done.returncode == code, f"{shlex.join(arguments)}\n{done.stdout}{done.stderr}"


def test_the_api_page_s_scripts_run(shop, workspace):
    account = {"TEST_USER": shop.inputs["username"], "TEST_PASSWORD": shop.inputs["password"]}
    environment = {**os.environ, **account, "STAGING_URL": shop.url}
    (workspace / "checkout.yaml").unlink()
    for script in blocks(TEXTS["api.md"], "python"):
        subprocess.run([sys.executable, "-c", script], cwd=workspace, env=environment, check=True)


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if blocks(text, "yaml")])
def test_yaml_loads(name, tmp_path):
    shutil.copytree(ROOT / "workloads/incidents", tmp_path, dirs_exist_ok=True)
    loaders = {
        "replaykit": load_workload,
        "replaykit_policy": load_policy,
        "replaykit_privacy": load_privacy_policy,
        "replaykit_incident": find_incidents,
    }
    for text in blocks(TEXTS[name], "yaml"):
        document = next(yaml.load_all(text, yaml.BaseLoader))
        assert isinstance(document, dict | list)
        for marker in loaders.keys() & (document if isinstance(document, dict) else ()):
            (path := tmp_path / "example.yaml").write_text(text)
            assert loaders[marker](path)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page",
    [*PAGES.values(), *sorted(ROOT.glob("benchmarks/**/*.md"))],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\]]*\]\([^`]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text()
    assert [
        page.name
        for page in ROOT.glob("docs/**/*.md")
        if f"({page.relative_to(ROOT)})" not in readme
    ] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_is_in_the_manual_and_its_help_has_an_example_and_every_option(name):
    command = COMMANDS[name]
    assert f"`{name}`" in TEXTS["commands.md"]
    assert f"replaykit {name}" in command.help.partition("Example")[2]
    assert [option.opts for option in command.params if not option.help] == []


def test_the_options_that_the_manual_names_exist():
    options = {name for each in COMMANDS.values() for param in each.params for name in param.opts}
    of_other_programs = {"--fault", "--seed", "--input-raw-track-response"}
    prose = "".join(text for name, text in TEXTS.items() if name != "benchmarks.md")
    named = set(re.findall(rf"`(?:(?:{'|'.join(COMMANDS)}) )?(--[a-z-]+)", prose))
    assert named - options - of_other_programs == {"--help"}


def test_the_manual_stays_short():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    assert sum(len(page.read_text().split()) for page in pages) <= 29_000
