"""The runner's HTTP routes, as schemas/runner.openapi.yaml describes them."""

from __future__ import annotations

import asyncio
import contextlib
import json
import re
import socket
from dataclasses import asdict
from pathlib import PurePath

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from replaykit.service.runner.config import Environment
from replaykit.service.runner.openapi import bad_request, description, read_submission
from replaykit.service.runner.queue import Runner
from replaykit.service.runs import IDEMPOTENCY_KEY, KEY_RULE, Refusal, Run, State
from replaykit.service.tokens import Tokens

_MAX_BODY_BYTES = 16 << 10
_BODY_TIMEOUT_S = 10
_MAX_PAGE = 500
_EVENT_EVERY_S = 0.5
_PUBLIC = ("/health", "/openapi.json")
_FILTERS = ("scenario", "environment", "commit", "state", "before")
_REFUSAL_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}}
_MEDIA_TYPES = {
    ".json": "application/json",
    ".jsonl": "application/jsonl",
    ".html": "text/html; charset=utf-8",
    ".md": "text/markdown; charset=utf-8",
    ".csv": "text/csv; charset=utf-8",
    ".jtl": "text/csv; charset=utf-8",
    ".xml": "application/xml",
    ".log": "text/plain; charset=utf-8",
}


def build_app(runner: Runner, tokens: Tokens) -> web.Application:
    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            authorization = request.headers.get("Authorization", "")
            if request.path not in _PUBLIC and not tokens.accept(authorization):
                raise Refusal(
                    401, "unauthorized", "the token is missing or wrong",
                    "send the runner's token as `Authorization: Bearer TOKEN`",
                )  # fmt: skip
            return await handler(request)
        except Refusal as refusal:
            return _refuse(refusal, _REFUSAL_HEADERS.get(refusal.status, {}))
        except web.HTTPClientError as error:
            code = {404: "not_found", 413: "too_large"}.get(error.status, "bad_request")
            allow = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else {}
            return _refuse(Refusal(error.status, code, error.reason, "see /openapi.json"), allow)

    api = _Api(runner)
    app = web.Application(middlewares=[admit], client_max_size=_MAX_BODY_BYTES)
    app.add_routes(
        [
            web.get("/health", api.health),
            web.get("/openapi.json", api.openapi),
            web.get("/v1/scenarios", api.scenarios),
            web.get("/v1/baselines", api.baselines),
            web.get("/v1/runs", api.runs),
            web.post("/v1/runs", api.submit),
            web.get("/v1/runs/{id}", api.poll),
            web.get("/v1/runs/{id}/events", api.stream, allow_head=False),
            web.post("/v1/runs/{id}/cancel", api.cancel),
            web.get("/v1/runs/{id}/artifacts", api.artifacts),
            web.get("/v1/runs/{id}/artifacts/{name}", api.artifact),
            web.put("/v1/runs/{id}/baseline", api.mark_baseline),
            web.delete("/v1/runs/{id}/baseline", api.unmark_baseline),
        ]
    )
    return app


def _refuse(refusal: Refusal, headers: dict[str, str]) -> web.Response:
    body = {"error": refusal.code, "message": refusal.message, "fix": refusal.fix}
    return web.json_response(body, status=refusal.status, headers=headers)


def _choices_in(environment: Environment) -> dict[str, object]:
    most = environment.ceilings
    ceilings = {"rate": most.rate, "concurrency": most.concurrency, "duration_s": most.duration}
    return {"regions": environment.regions, "ceilings": ceilings}


def _run_id(request: web.Request) -> str:
    run_id = request.match_info["id"]
    return run_id if run_id.isascii() else ""


def _notice_silent_peer(request: web.Request, within_s: float) -> None:
    """Make writes fail soon if the caller's machine vanishes.

    Otherwise its event stream would go on renewing the lease until TCP gave up.
    """
    connection = request.get_extra_info("socket")
    if connection and (option := getattr(socket, "TCP_USER_TIMEOUT", None)):
        with contextlib.suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, option, int(within_s * 1000))


class _Api:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def _one(self, run: Run) -> web.Response:
        return web.json_response(self._runner.describe(run))

    def _many(self, runs: list[Run]) -> web.Response:
        return web.json_response({"runs": [self._runner.describe(run) for run in runs]})

    async def health(self, _: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def openapi(self, _: web.Request) -> web.Response:
        return web.json_response(description())

    async def scenarios(self, _: web.Request) -> web.Response:
        config = self._runner.config
        choices = [
            {"scenario": scenario, "environment": name, **_choices_in(config.environments[name])}
            for scenario in config.scenarios
            for name in config.environments_of(scenario)
        ]
        return web.json_response({"scenarios": choices})

    async def baselines(self, _: web.Request) -> web.Response:
        return self._many(self._runner.store.baselines())

    async def runs(self, request: web.Request) -> web.Response:
        query = dict(request.query)
        limit = query.pop("limit", "50")
        if len(set(request.query)) < len(request.query) or not query.keys() <= set(_FILTERS):
            raise bad_request(f"the query may hold {', '.join(_FILTERS)} and limit, once each")
        if not (re.fullmatch("[0-9]{1,3}", limit) and 1 <= int(limit) <= _MAX_PAGE):
            raise bad_request(f"limit must be from 1 to {_MAX_PAGE}")
        if query.get("state", State.QUEUED) not in list(State):
            raise bad_request(f"state must be one of {', '.join(State)}")
        if not all(value.isprintable() for value in query.values()):
            return self._many([])
        return self._many(self._runner.store.newest(int(limit), **query))

    async def submit(self, request: web.Request) -> web.Response:
        key = request.headers.get("Idempotency-Key")
        if key is not None and not IDEMPOTENCY_KEY.fullmatch(key):
            raise bad_request(KEY_RULE)
        try:
            body = await asyncio.wait_for(request.read(), _BODY_TIMEOUT_S)
        except (OSError, HttpProcessingError, web.RequestPayloadError):
            raise bad_request("the body did not arrive whole") from None
        run, is_new = await self._runner.submit(read_submission(body), key)
        response = self._one(run)
        if is_new:
            response.set_status(201)
            response.headers["Location"] = f"/v1/runs/{run.id}"
        return response

    async def poll(self, request: web.Request) -> web.Response:
        return self._one(self._runner.follow(_run_id(request)))

    async def stream(self, request: web.Request) -> web.StreamResponse:
        run = self._runner.follow(_run_id(request))
        lease_s = self._runner.config.limits.lease
        _notice_silent_peer(request, lease_s)
        response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", "Cache-Control": "no-store"}
        )
        with contextlib.suppress(OSError, Refusal):
            await response.prepare(request)
            while True:
                name = "finished" if run.finished else "progress"
                data = json.dumps(self._runner.describe(run))
                await response.write(f"event: {name}\ndata: {data}\n\n".encode())
                if run.finished:
                    break
                await asyncio.sleep(min(_EVENT_EVERY_S, lease_s / 4))
                run = self._runner.follow(run.id)
        return response

    async def cancel(self, request: web.Request) -> web.Response:
        return self._one(self._runner.cancel(_run_id(request)))

    async def artifacts(self, request: web.Request) -> web.Response:
        run = self._runner.get(_run_id(request))
        return web.json_response({"artifacts": [asdict(artifact) for artifact in run.artifacts]})

    async def artifact(self, request: web.Request) -> web.FileResponse:
        run, name = self._runner.get(_run_id(request)), request.match_info["name"]
        # Only a name from the database ever becomes a path.
        if name not in {artifact.name for artifact in run.artifacts}:
            raise Refusal(404, "not_found", "the run has no such artifact", "list its artifacts")
        headers = {
            "Content-Type": _MEDIA_TYPES.get(PurePath(name).suffix, "application/octet-stream"),
            "Content-Disposition": f'attachment; filename="{name}"',
            "X-Content-Type-Options": "nosniff",
        }
        return web.FileResponse(self._runner.folder(run.id) / name, headers=headers)

    async def mark_baseline(self, request: web.Request) -> web.Response:
        return self._one(self._runner.mark_baseline(_run_id(request)))

    async def unmark_baseline(self, request: web.Request) -> web.Response:
        self._runner.store.unmark_baseline(_run_id(request))
        return self._one(self._runner.get(_run_id(request)))
