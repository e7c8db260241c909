"""The job for one CI system, and where its file goes."""

from __future__ import annotations

import itertools
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import jinja2

from replaykit.errors import InputError
from replaykit.files import read_text
from replaykit.replay.inputs import INPUT_PREFIX, unmet_inputs
from replaykit.replay.plan import Plan
from replaykit.workload.model import Workload

# The usual file of each system, and then one for a project that has that already.
SYSTEMS: Final = {
    "github": (".github/workflows/load-{}.yml",),
    "gitlab": (".gitlab-ci.yml", ".gitlab/load-{}.yml"),
    "jenkins": ("Jenkinsfile", "Jenkinsfile.load-{}"),
}
# Each system expands text in its own way. None of them gives these a meaning.
_PLAIN: Final = re.compile(r"[\w./ @+=:,\[\]-]+")


@dataclass(frozen=True)
class Workflow:
    path: Path
    text: str
    to_do: list[str]  # What the job needs from whoever runs the CI system.


def project_root(workload: Path) -> Path:
    folders = workload.resolve().parents
    repository = next((folder for folder in folders if (folder / ".git").exists()), None)
    return repository or (Path.cwd() if Path.cwd() in folders else folders[0])


def workflow_for(
    workload: Workload, plan: Plan, system: str | None, options: Sequence[str]
) -> Workflow:
    """Without a `system`, it is the one that the project uses. `options` go to each replay."""
    root = project_root(workload.path)
    in_use = (name for name, files in SYSTEMS.items() if (root / files[0]).exists())
    if (system := (system or next(in_use, "github")).lower()) not in SYSTEMS:
        raise InputError("this is not a CI system", "--ci", f"name one of: {', '.join(SYSTEMS)}")
    relative = workload.path.resolve().relative_to(root).as_posix()
    relative = f"./{relative}" if relative.startswith("-") else relative
    name, path = _name_and_file(root, system, relative)
    target = _target(plan)
    if not all(map(_PLAIN.fullmatch, (relative, target or "-", *options))):
        what = "a path or an option has a character that a CI system would expand"
        raise InputError(what, str(workload.path), "use only letters, digits, blanks and ._-/")
    from_accounts = plan.accounts[0].keys() if plan.accounts_file and plan.accounts else ()
    given = {name for name, value in plan.inputs.items() if value} - {*from_accounts}
    inputs = sorted({*given, *unmet_inputs(workload, {*given, *from_accounts}, plan.setup)})
    secrets = [INPUT_PREFIX + each.upper() for each in inputs] + ["REPLAYKIT_TARGET"] * (not target)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        variable_start_string="<<",
        variable_end_string=">>",
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    text = environment.get_template(f"{system}.j2").render(
        name=name,
        replay=shlex.join(["replay", relative, *options]),
        target=target,
        secrets=secrets,
        has_accounts=bool(plan.accounts_file),
    )
    to_do = ["set the variable REPLAYKIT_SOURCE to where pip gets replaykit: git+URL@COMMIT"]
    if secrets:
        to_do.append(f"add the secrets {', '.join(secrets)}")
    if plan.accounts_file:
        kind = "secret" if system == "github" else "secret file"
        to_do.append(f"add the {kind} REPLAYKIT_ACCOUNTS, with what {plan.accounts_file} holds")
    if path != root / SYSTEMS[system][0].format(name):
        how = "include {} in .gitlab-ci.yml" if system == "gitlab" else "add a pipeline for {}"
        to_do.append(how.format(path.relative_to(root).as_posix()))
    return Workflow(path, text, to_do)


def _name_and_file(root: Path, system: str, workload: str) -> tuple[str, Path]:
    """Of the job that replays this workload already, or else free ones for a new job."""
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", Path(workload).stem).strip("-") or "test"
    replays_it = re.compile(rf"(?:\breplay|workload:)\s(?:.*[\s'\"])?(?:\./)?{re.escape(workload)}")
    for number in itertools.count(1):
        name = stem if number == 1 else f"{stem}-{number}"
        paths = [root / each.format(name) for each in SYSTEMS[system]]
        texts = {path: read_text(path, "CI file") for path in paths if path.is_file()}
        usable = [path for path, text in texts.items() if replays_it.search(text)]
        # GitLab would merge two jobs of one name.
        if not any(f"load-{name}:" in text for text in texts.values()):
            usable += (path for path in paths if not path.exists())
        if usable:
            break
    return name, usable[0]


def _target(plan: Plan) -> str:
    """The value of REPLAYKIT_TARGET, or "" if it has to be a secret."""
    if any(each.username or each.password or each.query for each in plan.targets.values()):
        return ""
    urls = {name: f"{t.url}/{t.path}".rstrip("/") for name, t in plan.targets.items()}
    if len(set(urls.values())) == 1:
        return next(iter(urls.values()))
    return " ".join(f"{name}={url}" for name, url in urls.items())
