"""What must hold for any capture: a fair refusal, or a workload that loads and renders."""

import contextlib
import tempfile
from pathlib import Path

from replaykit.compiler.pipeline import ImportOptions, import_captures
from replaykit.errors import InputError
from replaykit.fields.http import CONNECTION_HEADERS, request_cookies
from replaykit.importers.filters import Selection
from replaykit.importers.options import ReadOptions
from replaykit.importers.sources import read_captures
from replaykit.reports.export.schedule import turns
from replaykit.reports.export.traffic import Exported, Traffic
from replaykit.traffic.exchange import header, to_bytes, to_text
from replaykit.traffic.stats import ImportStats
from replaykit.wire.compression import decompress
from replaykit.wire.errors import ProtocolError
from replaykit.workload.load import load_workload
from replaykit.workload.steps.http import HttpAction
from replaykit.workload.walk import step_fields

_KEEP_ALL = "replaykit_privacy: 1\nrules: [{value: '(?s).*', action: keep}]\n"


class RefusedOwnWorkloadError(Exception):
    pass


class FalseLeakError(Exception):
    pass


def check_import(capture, keep_all=False):
    """Returns the requests of one pass. With `keep_all`, they must be the captured ones."""
    with tempfile.TemporaryDirectory() as name:
        path, output, policy = (Path(name, file) for file in ("capture", "w.yaml", "keep.yaml"))
        path.write_bytes(capture)
        policy.write_text(_KEEP_ALL)
        options = ImportOptions(
            selection=Selection(True), key=b"for fuzzing", policy=policy if keep_all else None
        )
        try:
            import_captures([path], output, options)
        except InputError as error:
            if output.name in error.where:
                raise RefusedOwnWorkloadError(str(error)) from None
            # The final scan may fairly refuse a capture, but not when nothing is hidden.
            if keep_all and "would appear in" in error.what:
                raise FalseLeakError(str(error)) from None
            return []
        workload = load_workload(output)
        traffic = Traffic(workload, keep_https=True)
        requests = [each.request for each in traffic if isinstance(each, Exported)]
        assert not [why for why in traffic.left_out if "steps" not in why], "cannot be rendered"
        if keep_all:
            _check_faithful(workload, requests, path)
        return requests


def _check_faithful(workload, requests, path):
    captured = [
        _essence(each.method, to_bytes(each.target), each.headers, each.body)
        for each in read_captures([path], ReadOptions(), ImportStats())
    ]
    http = [turn for turn in turns(workload) if isinstance(turn.step.action, HttpAction)]
    for turn, (method, target, headers, body) in zip(http, requests, strict=True):
        if _is_literal(workload, turn):
            sent = _essence(method, target, [tuple(map(to_text, pair)) for pair in headers], body)
            near = max(captured, key=lambda each: sum(map(_same, each, sent)))
            assert near[:2] == sent[:2], f"target: {sent[:2]} for {near[:2]}"
            assert near[2] == sent[2], f"headers: {sent[2]} for {near[2]}"
            assert near[3] <= sent[3] or sent[3] <= near[3], f"cookies: {sent[3]} for {near[3]}"
            assert near[4] == sent[4], f"body: {sent[4]} for {near[4]}"


def _same(one, other):
    return one == other


def _essence(method, target, headers, body):
    """Replay makes its own framing, and the jar adds and takes over cookies."""
    with contextlib.suppress(ProtocolError):
        body = decompress(body, header(headers, "content-encoding"))
    named = [(name.lower(), value) for name, value in headers]
    own = sorted(pair for pair in named if pair[0] not in (*CONNECTION_HEADERS, "cookie"))
    return method, target, own, {text for _, text in request_cookies(headers)}, body


def _is_literal(workload, turn):
    refs = (
        ref for found in step_fields(workload, turn.chain, turn.step) for ref in found.value.refs
    )
    cells = [*(turn.session.row or {}).get("row", {}).values()]
    return all(ref.source == "row" for ref in refs) and _is_fixed(cells)


def _is_fixed(cell):
    if isinstance(cell, dict):
        return "number" in cell or ("object" in cell and _is_fixed(cell["object"]))
    return not isinstance(cell, list) or all(map(_is_fixed, cell))
