"""Which version of HTTP each service gets. The target is asked once, before the run."""

from __future__ import annotations

import socket
from collections.abc import Iterator
from dataclasses import replace
from typing import Final

from replaykit.replay.network import Tls
from replaykit.replay.plan import Plan
from replaykit.replay.targets import Target
from replaykit.workload.model import Workload
from replaykit.workload.steps.http import HttpAction

_ANSWER_WITHIN_S: Final = 5.0


def settle_versions(workload: Workload, plan: Plan) -> Plan:
    """The plan with `http_versions` filled in: HTTP/2 where it was captured and is offered."""
    if plan.http_versions:
        return plan
    steps = (step for chain in (*workload.chains, *workload.setup_chains()) for step in chain.steps)
    services = {step.service for step in steps if isinstance(step.action, HttpAction)}
    versions = {name: plan.http_version or _captured(workload, name) for name in sorted(services)}
    unsure = [name for name, version in versions.items() if version == "2" != plan.http_version]
    patience = min(_ANSWER_WITHIN_S, workload.failure.timeout)
    targets = {plan.targets[name] for name in unsure}
    lacking = {target for target in targets if _lacks_http2(target, plan.tls, patience)}
    versions |= {name: "1.1" for name in unsure if plan.targets[name] in lacking}
    return replace(plan, http_versions=versions)


def fallbacks(workload: Workload, plan: Plan) -> Iterator[str]:
    for name, version in plan.http_versions.items():
        if not plan.http_version and version != _captured(workload, name):
            yield f"service {name} was captured over HTTP/2; its target offers only HTTP/1.1"


def _captured(workload: Workload, service: str) -> str:
    return str(getattr(workload.services[service], "http_version", "1.1"))


def _lacks_http2(target: Target, tls: Tls, patience: float) -> bool:
    """False for a target that cannot be reached: the run itself reports that."""
    try:
        with socket.create_connection((target.host, target.port), patience) as connection:
            if not target.tls:
                return not _answers_preface(connection)
            context = tls.context(["h2", "http/1.1"])
            with context.wrap_socket(connection, server_hostname=target.server_name) as secured:
                return secured.selected_alpn_protocol() != "h2"
    except OSError:
        return False


def _answers_preface(connection: socket.socket) -> bool:
    """The preface is built so that an HTTP/1.1 server refuses it and acts on nothing."""
    from replaykit.wire.http2_client import OPENING, is_settings

    try:
        connection.sendall(OPENING)
        with connection.makefile("rb") as answer:
            return is_settings(answer.read(9))
    except OSError:
        return False
