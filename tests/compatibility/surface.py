"""What the installed replaykit offers, as a flat mapping from a name to a fact about it.

To store the surface of a release, run this file in a checkout of it, with its `src` on the path:

    python PATH/TO/surface.py > PATH/TO/release-VERSION.json
"""

import dataclasses
import enum
import hashlib
import inspect
import json
import re
import tempfile
import tomllib
import typing
from pathlib import Path

import typer
import yaml

import replaykit
from replaykit import pytest_plugin
from replaykit.cli.main import build_app

LOG_LINE = '203.0.113.7 - - [01/Mar/2025:12:00:00 +0000] "GET /?q=a HTTP/1.1" 200 5 "-" "curl/8"\n'
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def surface(root):
    """The facts, by area. A fact under a name that ends in "requires" may shrink but not grow."""
    areas = {
        "commands": _commands(),
        "api": _api(root),
        "routes": _routes(root),
        "integrations": _integrations(root),
        "formats": _formats(root),
    }
    return {area: dict(facts) for area, facts in areas.items()}


def _commands():
    group = typer.main.get_command(build_app())
    for name, command in {"replaykit": group, **group.commands}.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        required = []
        for each in command.params:
            is_argument = each in arguments
            words = (
                [f"#{arguments.index(each)}"] if is_argument else each.opts + each.secondary_opts
            )
            required += words[:1] * each.required
            kind = _declared_type(command, each.name)
            for word in words:
                yield f"{name} {word}", f"{_type(each, kind)} = {_plain(each.default)}"
                for choice in kind if isinstance(kind, enum.EnumType) else ():
                    yield f"{name} {word} {_plain(choice)}", "choice"
                if each.envvar:
                    yield f"{name} {word} variable", each.envvar
        yield f"{name} requires", required


def _declared_type(command, name):
    """Without its `Annotated` and its `| None`."""
    parameters = inspect.signature(command.callback, eval_str=True).parameters
    kind = parameters[name].annotation if name in parameters else bool  # One of typer's own.
    kind = typing.get_args(kind)[0] if typing.get_origin(kind) is typing.Annotated else kind
    return typing.get_args(kind)[0] if type(None) in typing.get_args(kind) else kind


def _type(parameter, kind):
    if isinstance(kind, enum.EnumType):
        return "choice"
    limits = [getattr(parameter.type, end, None) for end in ("min", "max")]
    name = kind.__name__ if inspect.isclass(kind) else re.sub(r"\w+\.", "", str(kind))
    return name + (str(limits) if limits != [None, None] else "")


def _plain(value):
    """A default in words that do not depend on where its class lives."""
    if isinstance(value, enum.Enum):
        return str(value.value)
    if dataclasses.is_dataclass(value):
        return f"{type(value).__name__}()"
    return "a function" if callable(value) else str(value)


def _api(root):
    for name in replaykit.__all__:
        yield name, "exported"
        if callable(value := getattr(replaykit, name)):
            yield from _callable(name, value)
    formats = root / "fixtures/formats"
    result = replaykit.load_result(formats / "result-v1")
    policy = replaykit.load_policy(formats / "policy-v1.yaml")
    with tempfile.TemporaryDirectory() as folder:
        (log := Path(folder, "access.log")).write_text(LOG_LINE)
        imported = replaykit.import_captures([log], Path(folder, "workload.yaml"))
    yield from _attributes("result", result, depth=4)
    yield from _attributes("decision", replaykit.gate(result, policy), depth=2)
    yield from _attributes("policy", policy, depth=1)
    yield from _attributes("imported.account", imported.account, depth=1)
    yield from _attributes("imported.review", imported.review, depth=1)
    model = inspect.getmodule(replaykit.Load)  # The first release did not export these three.
    for kind in (type(policy), model.Stage, model.Burst):
        yield from _callable(kind.__name__, kind)


def _callable(name, value):
    if isinstance(value, enum.EnumType):
        yield from ((f"{name}.{member.name}", member.value) for member in value)
        return
    parameters = inspect.signature(value).parameters.values()
    for place, each in enumerate(parameters):
        default = "" if each.default is each.empty else f" = {_plain(each.default)}"
        yield f"{name}({each.name})", f"{place if each.kind in _POSITIONAL else '*'}{default}"
    yield f"{name} requires", [each.name for each in parameters if each.default is each.empty]
    for member in _members(value) if inspect.isclass(value) else ():
        yield f"{name}.{member}", "attribute"
        if inspect.isfunction(method := getattr(value, member, None)):
            yield from _callable(f"{name}.{member}", method)


def _members(kind):
    ours = [each for each in kind.__mro__ if each.__module__.startswith("replaykit")]
    names = {name for each in ours for name in (*vars(each), *inspect.get_annotations(each))}
    return sorted(name for name in names if not name.startswith("_"))


def _attributes(path, value, depth):
    """The attributes of an object that the API returns, and of the objects inside it."""
    if isinstance(value, list | tuple | dict) and not hasattr(value, "_fields"):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _attributes(f"{path}[]", each, depth)
    elif depth and not isinstance(value, enum.Enum):
        for name in _members(type(value)):
            yield f"{path}.{name}", "attribute"
            yield from _attributes(f"{path}.{name}", getattr(value, name), depth - 1)


def _routes(root):
    """The runner's own tests check that it does what its description says."""
    description = yaml.safe_load((root / "schemas/runner.openapi.yaml").read_text())

    def resolved(node):
        if "$ref" in node:
            *_, section, name = node["$ref"].split("/")
            return description["components"][section][name]
        return node

    for path, item in description["paths"].items():
        for method in sorted(item.keys() - {"parameters"}):
            route = f"{method.upper()} {path}"
            given = [*item.get("parameters", []), *item[method].get("parameters", [])]
            parameters = list(map(resolved, given))
            yield from ((f"{route} {each['name']}", each["in"]) for each in parameters)
            yield from ((f"{route} {status}", "status") for status in item[method]["responses"])
            yield f"{route} requires", [each["name"] for each in parameters if each.get("required")]
    for name, schema in description["components"]["schemas"].items():
        for member, kind in schema.get("properties", {}).items():
            yield f"{name}.{member}", str(resolved(kind).get("type", "any"))
        yield from ((f"{name} {value}", "choice") for value in schema.get("enum", ()))
    yield "Submission requires", description["components"]["schemas"]["Submission"]["required"]


def _integrations(root):
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    yield from ((f"script {name}", target) for name, target in project["scripts"].items())
    yield from ((f"extra {name}", "extra") for name in project["optional-dependencies"])
    for group, points in project["entry-points"].items():
        yield from ((f"{group} {name}", target) for name, target in points.items())
    yield from _callable("replaykit_regress", pytest_plugin.replaykit_regress.__wrapped__(None))
    action = yaml.safe_load((root / "action.yml").read_text())
    for section in ("inputs", "outputs"):
        for name, each in action[section].items():
            yield f"action {section} {name}", each.get("default", "")
    yield "action requires", [n for n, each in action["inputs"].items() if each.get("required")]
    for hook in yaml.safe_load((root / ".pre-commit-hooks.yaml").read_text()):
        yield f"pre-commit {hook['id']}", f"{hook['entry']} on {hook['files']}"


def _formats(root):
    """Other tests open each example, so it is enough that none of them changes."""
    yield from ((f"schemas/{path.name}", "file") for path in sorted((root / "schemas").iterdir()))
    for path in sorted((root / "fixtures/formats").rglob("*.*")):
        name = path.relative_to(root).as_posix()
        yield name, hashlib.sha256(path.read_bytes()).hexdigest()[:16]
    for path in sorted(root.glob("fixtures/formats/workload-*.yaml")):
        yield f"digest of {path.name}", replaykit.load_workload(path).digest
    for path in sorted(root.glob("fixtures/formats/policy-*.yaml")):
        yield f"digest of {path.name}", replaykit.load_policy(path).digest


if __name__ == "__main__":
    print(json.dumps(surface(Path.cwd()), indent=1))
