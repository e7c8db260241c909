"""The manual's commands, scripts and YAML work, and its links lead somewhere."""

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
from tests.support.programs import ROOT, replaykit
from tests.support.shop import CHECKOUT, record_purchase, running_shop

PAGES = {page.name: page for page in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]}
COMMANDS = typer.main.get_command(build_app()).commands
# These wait for traffic or need servers of their own. Their own tests run them.
ONLY_PARSED = re.compile(
    r"^(record|serve|submit|demo) |--cluster|--target \S*(redis|postgres|tcp|udp|grpcs?|wss?)://|--descriptor-set"
)
# A page's load is cut to what a test can afford.
SMALL = {"--duration": "0.3s", "--warmup": "0.1s", "--rate": "40", "--pairs": "2", "--workers": "2"}
SMALL |= {"--max-rate": "10", "--at-least": "10"}


def blocks(page, *languages):
    return re.findall(rf"^```(?:{'|'.join(languages)})\n(.*?)^```", page.read_text(), re.S | re.M)


def commands(page):
    """The arguments of each replaykit command in a page's shell blocks."""
    lines = "\n".join(blocks(page, "sh", "console")).replace("\\\n", " ").splitlines()
    found = (re.match(r"(?:\$ | *)replaykit (.*?)(?: &)?$", line) for line in lines)
    return [shlex.split(command[1], comments=True) for command in found if command]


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
        "events.csv": "".join(blocks(PAGES["history.md"], "csv")),
        "users.csv": "username,password\n{username},{password}\n".format(**shop.inputs),
        "checkout.yaml": CHECKOUT.read_text(),
        "slo.yaml": blocks(PAGES["gates.md"], "yaml")[0],
        "privacy.yaml": "replaykit_privacy: 1\n",
        "stand-ins.key": os.urandom(16).hex(),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    stored = folder / "runs/today"
    assert (
        replaykit(
            "replay", CHECKOUT, "--target", shop.url, *shop.options, "--out", stored
        ).returncode
        == 0
    )
    for name in "main", "pr-7-nightly":
        shutil.copytree(stored, folder / "runs" / name)
    return folder


@pytest.fixture
def workspace(user_files, tmp_path):
    return shutil.copytree(user_files, tmp_path / "home")


def on_loopback(arguments, shop):
    """The same command, aimed at the test's own shop, and brief."""
    result = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        name = argument.partition("=")[0]
        if re.match(r"(\w+=)?https?://", argument):
            argument = shop.url + "/metrics" * (before == "--telemetry")
        elif before == "--var" and name in shop.inputs:
            argument = f"{name}={shop.inputs[name]}"
        elif before == "--key-file":
            argument = "stand-ins.key"
        elif argument == "access.log" and "--log-format" in arguments:
            argument = "own.log"
        result.append(SMALL.get(before, argument))
    assert all(argument.startswith(shop.url) for argument in result if "://" in argument)
    brief = {"experiment": ["--duration", "0.3s", "--repeats", "2"], "import": ["--force"]}
    return result if "--update" in result else result + brief.get(arguments[0], [])


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if commands(page)])
def test_commands_run(name, shop, workspace):
    inputs = {f"REPLAYKIT_VAR_{key.upper()}": value for key, value in shop.inputs.items()}
    for arguments in commands(PAGES[name]):
        if arguments[0] not in COMMANDS or ONLY_PARSED.search(" ".join(arguments) + " "):
            done = replaykit(*arguments, "--help")
        else:
            log = (workspace / "access.log").read_text()
            done = replaykit(*on_loopback(arguments, shop), cwd=workspace, env=inputs, input=log)
        # So short a run may well fail its gate or be inconclusive.
        assert done.returncode in (0, 3, 4, 5), f"{shlex.join(arguments)}\n{done.stderr}"


@pytest.mark.parametrize("name", ["api.md", "results.md"])
def test_scripts_run(name, shop, workspace):
    account = {"TEST_USER": shop.inputs["username"], "TEST_PASSWORD": shop.inputs["password"]}
    if name == "api.md":
        (workspace / "checkout.yaml").unlink()
    (script,) = blocks(PAGES[name], "python")
    environment = {**os.environ, **account, "STAGING_URL": shop.url}
    subprocess.run([sys.executable, "-c", script], cwd=workspace, env=environment, check=True)


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if blocks(page, "yaml")])
def test_yaml_loads(name, tmp_path):
    shutil.copytree(ROOT / "workloads/incidents", tmp_path, dirs_exist_ok=True)
    loaders = {
        "replaykit": load_workload,
        "replaykit_policy": load_policy,
        "replaykit_privacy": load_privacy_policy,
        "replaykit_incident": find_incidents,
    }
    for text in blocks(PAGES[name], "yaml"):
        document = next(yaml.load_all(text, yaml.BaseLoader))
        assert isinstance(document, dict | list)
        for marker in loaders.keys() & (document if isinstance(document, dict) else ()):
            (path := tmp_path / "example.yaml").write_text(text)
            assert loaders[marker](path)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page = PAGES[name]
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
def test_a_command_has_an_example_and_the_manual_names_its_options(name):
    command = COMMANDS[name]
    assert f"replaykit {name}" in command.help.partition("Example")[2]
    manual = "".join(page.read_text() for page in PAGES.values())
    options = [option.opts for option in command.params if option.opts[0].startswith("-")]
    assert [
        names for names in options if not any(re.search(rf"{n}\b", manual) for n in names)
    ] == []
