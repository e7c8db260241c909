"""From capture files to a workload on disk."""

from __future__ import annotations

import contextlib
import copy
import secrets
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from replaykit.bulk.memory import churning
from replaykit.bulk.spill import Spill, spilling
from replaykit.bulk.workers import Workers, working
from replaykit.compiler.apply.batches import Applier, Builder
from replaykit.compiler.apply.directed import Directions, reserve_generated
from replaykit.compiler.apply.journal import Journal, JournalEntry
from replaykit.compiler.apply.journaling_rewriter import JournalingRewriter
from replaykit.compiler.apply.planned import Planned
from replaykit.compiler.apply.seeds import SeedMaps
from replaykit.compiler.apply.stage import ApplyStage
from replaykit.compiler.compilers import Compilers
from replaykit.compiler.emit import inline
from replaykit.compiler.emit.bodies import supply_bodies
from replaykit.compiler.emit.delivery import Product, check_output, deliver
from replaykit.compiler.emit.document import service_names, source_section, workload_document
from replaykit.compiler.emit.explain.advice import advise, advise_on_set_up, nothing_kept
from replaykit.compiler.emit.explain.evidence import Explainer
from replaykit.compiler.emit.explain.profile import profile_text
from replaykit.compiler.emit.output import Output
from replaykit.compiler.emit.setup import SetUp
from replaykit.compiler.emit.timeline.builder import TimelineBuilder
from replaykit.compiler.index.capture import Capture
from replaykit.compiler.index.counting.stage import Index
from replaykit.compiler.index.examples import read_examples
from replaykit.compiler.infer import infer
from replaykit.compiler.plan import Plan
from replaykit.correlate.correlator import Correlator
from replaykit.correlate.entities import slug
from replaykit.correlate.generated.recognise import GeneratedValue
from replaykit.correlate.request_index import RequestIndex
from replaykit.correlate.tracker import SessionTracker
from replaykit.importers.filters import Selection
from replaykit.importers.options import ReadOptions
from replaykit.importers.sessions.grouping import IDLE_MINUTES, SessionGrouper
from replaykit.importers.sources import read_in_batches
from replaykit.merge.base import load_base
from replaykit.merge.fingerprints import Fingerprinted
from replaykit.merge.outcome import Merged
from replaykit.sanitize.decide.keep_rules import KeepRules
from replaykit.sanitize.outlet import Outlet
from replaykit.sanitize.policy import Policy, load_privacy_policy
from replaykit.sanitize.review import Review
from replaykit.sanitize.sanitizer import Rehearsal, Sanitizer
from replaykit.traffic.stats import ImportStats
from replaykit.workload.model import Workload
from replaykit.workload.syntax.dump import dump_document

# The name of a stage, how much of it is done, and its total (0 if unknown).
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class ImportOptions:
    """The options of `import_captures`. The defaults are those of `replaykit import`."""

    read: ReadOptions = field(default_factory=ReadOptions)
    selection: Selection = field(default_factory=Selection)
    sample: float = 1.0  # The share of sessions to keep.
    session_key: str | None = None
    key: bytes | None = None  # For stand-ins; None is a random key that is then discarded.
    policy: Path | None = None
    bodies: Mapping[str, Path] = field(default_factory=dict)
    force: bool = False
    descriptor_sets: Sequence[Path] = ()  # They name the fields of gRPC messages.
    examples: Sequence[Path] = ()  # They show how the requests of a log look.
    workers: int = 1  # Processes that help with a log. The result does not depend on them.
    update: bool = False  # Merge into the workload, if it exists.


@dataclass(frozen=True)
class Workings:
    """How an import came to its result, for a trial. It holds captured text, so never store it."""

    entries: Mapping[int, JournalEntry]  # By line.
    load_steps: Mapping[int, str]  # The step's name, by line.
    login_steps: Mapping[int, str]  # The same for set-up's logins.
    explainer: Explainer
    keep_rules: KeepRules
    product: Product


@dataclass(frozen=True)
class Imported:
    """The workload that an import wrote, what it kept and lost (`account`), and its review."""

    workload: Workload
    account: ImportStats
    review: Review
    sessions: int
    people: int
    sessions_by: Sequence[str] = ()  # What told the sessions apart.
    plan: Plan = field(default_factory=Plan, repr=False)
    workings: Workings | None = field(default=None, repr=False)  # Only if lines were watched.
    merged: Merged | None = None  # What an update did.
    lost: Sequence[str] = ()  # The edits that `force` discarded.
    outlet: Outlet | None = field(default=None, repr=False, compare=False)  # For what is printed.


def import_captures(
    captures: Sequence[Path],
    output: Path,
    options: ImportOptions | None = None,
    progress: Progress | None = None,
    watched: Container[int] = (),
    merges_into: Path | None = None,
) -> Imported:
    """Write the workload `output` and its sidecars. Bad input raises InputError.

    The rules that a trial left beside `output` apply after those of the policy. `watched` are the
    lines whose exchanges a trial will compare with its own, and `merges_into` is the workload that
    it will then update.
    """
    options = options or ImportOptions()
    check_output(Output(output), options.force, options.update)
    policy = _policy(options.policy, Output(output))
    with (
        churning(),
        spilling() as spill,
        working(options.workers, spill.folder) as workers,
    ):
        job = _Import(
            captures, Output(output), options, policy, spill, workers, progress or (lambda *_: None)
        )
        with contextlib.closing(job.sanitizer.stand_ins):
            return job.run(watched, output if options.update else merges_into)


def _policy(path: Path | None, output: Output) -> Policy:
    own = load_privacy_policy(path).rules if path else ()
    return Policy(own, load_privacy_policy(output.rules).rules if output.rules.is_file() else ())


class _Import:
    """One import. `run` takes it through the stages."""

    def __init__(
        self,
        paths: Sequence[Path],
        output: Output,
        options: ImportOptions,
        policy: Policy,
        spill: Spill,
        workers: Workers,
        progress: Progress,
    ) -> None:
        self._output, self._options, self._spill, self._progress = output, options, spill, progress
        self._stats = stats = ImportStats()
        self._workers = workers
        compilers = Compilers(options.descriptor_sets)
        read = read_in_batches(
            paths, options.read, stats, lambda *n: progress("reading", *n), workers
        )
        self._scripts: dict[bytes, str] = {}
        examples = read_examples(options.examples, options.read, options.selection, self._scripts)
        self._capture = Capture(read, options.selection, compilers, stats, spill, workers, examples)
        key = options.key or secrets.token_bytes(32)
        self.sanitizer = Sanitizer(key, policy, spill)
        self._sessions, self._seeds = SessionGrouper(options.session_key), SeedMaps()
        self._generated: dict[str, GeneratedValue] = {}
        if output.rules.is_file():
            stats.warn(
                f"The rules that a trial found were applied, from {output.rules.name}. Delete "
                "that file to import without them."
            )

    def run(self, watched: Container[int], merges_into: Path | None) -> Imported:
        index = self._index()
        self._generated = reserve_generated(index, self.sanitizer)
        self._progress("inferring rules", 0, 0)
        rehearsal = Rehearsal(self.sanitizer, self._spill)
        voting = self._apply_stage(
            index, Plan(), rehearsal, copy.deepcopy(self._seeds), ImportStats()
        )
        plan = infer(index, self.sanitizer, voting, self._options.selection.keep_all)
        logins = {line for login in plan.accounts.logins for line in login.lines}
        journal = Journal(self._capture.routes, watched, logins)
        base = load_base(Output(merges_into).base) if merges_into else None
        return self._write(index, plan, journal, base, *self._apply(index, plan, journal))

    def _index(self) -> Index:
        capture, sanitizer, stats = self._capture, self.sanitizer, self._stats
        for done in capture.group(self._sessions, self._options.sample, sanitizer.observe_reply):
            self._progress("finding sessions", done, 0)
        if not stats.kept:
            raise nothing_kept(stats)
        if (key := self._options.session_key) and key.lower() not in self._sessions.by:
            stats.warn("No request has the cookie or header of --session-key, so it was not used.")
        people = self._sessions.people()
        scripts, segments = self._scripts | capture.scripts, sanitizer.observed.segments
        sanitizer.observe_outline(scripts, sorted(self._sessions.names), capture.routes.paths())
        capture.routes.settle(people, segments.is_route_word, segments.is_private)
        sanitizer.observed.route_words = capture.routes.words
        requests = RequestIndex(self._spill, self._sessions.logins)
        index = Index(capture, people, sanitizer, requests, self._seeds, self._spill)
        for done in index.count():
            self._progress("counting values", done, stats.kept)
        capture.routes.mark_private_words(segments.is_private)
        for done in index.read_replies():
            self._progress("reading replies", done, stats.kept)
        return index

    def _is_inline(self) -> bool:
        """Whether the capture is small enough to be written as chains, with no timeline."""
        return (
            self._capture.session_count <= inline.MAX_SESSIONS
            and self._stats.kept <= inline.MAX_STEPS
            and self._capture.body_members <= inline.MAX_BODY_MEMBERS
        )

    def _apply_stage(
        self,
        index: Index,
        plan: Plan,
        sanitizer: Sanitizer,
        seeds: SeedMaps,
        stats: ImportStats,
        journal: Journal | None = None,
    ) -> ApplyStage:
        capture, is_inline = self._capture, self._is_inline()
        correlator = Correlator(
            SessionTracker(index.requests, self._spill, sanitizer.gate),
            capture.service_origins, capture.start_of, sanitizer.stand_in,
            lambda made_up, text: sanitizer.survey.is_shared(made_up.field, text),
            plan.rules, plan.accounts.anonymous,
        )  # fmt: skip
        planned = Planned(plan, index.table, index.requests, is_inline)
        directions = Directions(sanitizer, correlator, self._generated, self._spill)
        rewriter = JournalingRewriter(
            sanitizer, correlator, planned, seeds, stats.caveats, is_inline, directions, journal
        )
        return ApplyStage(index, plan, rewriter, sanitizer.label, stats)

    def _apply(
        self, index: Index, plan: Plan, journal: Journal
    ) -> tuple[Builder, SetUp, ApplyStage]:
        sanitizer, stats, services = self.sanitizer, self._stats, service_names(self._capture)
        rewriting = self._apply_stage(index, plan, sanitizer, self._seeds, stats, journal)
        gate = sanitizer.gate
        gate.varies = rewriting.correlator.varies
        builder: Builder = (
            inline.InlineBuilder(services, gate, plan.accounts, len(index.table.people))
            if self._is_inline()
            else TimelineBuilder(
                services, gate, self._spill, sanitizer.scan, stats.caveats,
                self._output.timeline.name, plan, index.table, self._workers,
            )
        )  # fmt: skip
        set_up = SetUp(plan, index.table, services, gate)
        for done in Applier(index, rewriting, builder, set_up, journal).run():
            self._progress("sanitizing", done, stats.kept)
        if not stats.kept:
            raise nothing_kept(stats)
        return builder, set_up, rewriting

    def _write(
        self,
        index: Index,
        plan: Plan,
        journal: Journal,
        base: Fingerprinted | None,
        builder: Builder,
        set_up: SetUp,
        rewriting: ApplyStage,
    ) -> Imported:
        self._progress("writing", 0, 0)
        output, sanitizer, stats = self._output, self.sanitizer, self._stats
        services, people = service_names(self._capture), index.people
        body = builder.finish()
        steps = [step for steps in body.steps.values() for step in steps]
        sections = set_up.sections(builder.declarations, body)
        if sections["records"] and not plan.adapts:
            sections["bind"] = False
        builder.declarations.describe_inputs(rewriting.correlator.inputs, sanitizer.label)
        supply_bodies(steps, self._options.bodies)
        review = sanitizer.review()
        advise(stats, steps, review, sanitizer.policy, self._seeds, people, sanitizer.label)
        unvisited = [
            sanitizer.label(route) for route, _ in rewriting.examples.unvisited.most_common()
        ]
        advise_on_set_up(stats, sections, self._seeds, unvisited)
        count = self._capture.session_count
        sessions = {
            "count": count,
            "people": people,
            "by": sorted(self._sessions.by),
            "idle": f"{IDLE_MINUTES}m",
        }
        for word in self._capture.routes.common:
            sanitizer.keep_route_word(word)
        own_names = output.workload.name, output.profile.name, slug(output.workload.stem)
        for allowed in (*services, *services.values(), *own_names):
            sanitizer.scan.allow(allowed)
        outlet = sanitizer.outlet
        source = source_section(stats, sessions, output.review.name)
        if stats.warnings:
            source["warnings"] = [outlet.mask(each).text for each in source["warnings"]]
            stats.warnings[:] = [outlet.mask(each, stats.files).text for each in stats.warnings]
        source["profile"] = output.profile.name
        document = workload_document(
            output.workload.stem, source, self._capture, services, self._seeds.document(), sections,
            builder.declarations, body, base,
        )  # fmt: skip
        text = dump_document(document)
        explainer = Explainer(journal.entries.values(), plan, sanitizer)
        played = (line for line in journal.entries if line > index.table.example_rows)
        load_steps = {line: body.step_of_line(line) for line in played}
        evidence = explainer.evidence([*load_steps.items(), *set_up.step_of_line.items()])
        timeline = builder.sidecar if isinstance(builder, TimelineBuilder) else None
        profile = profile_text(body.tallies, body.skew)
        released = outlet.release(text, profile, evidence, sanitizer.tallies(), timeline)
        product = Product(released, sanitizer.made, outlet)
        workload, merged, lost = deliver(product, output, self._options.update)
        is_watched = any(entry.exchange for entry in journal.entries.values())
        if is_watched and released.timeline:  # A trial needs the rows after this import has ended.
            rows = released.timeline.copied_to(output.timeline)
            product = replace(product, files=replace(released, timeline=rows))
        workings = Workings(
            journal.entries,
            load_steps,
            set_up.step_of_line,
            explainer,
            sanitizer.keep_rules,
            product,
        )
        by = sorted(self._sessions.by)
        shown = workings if is_watched else None
        return Imported(
            workload, stats, released.review, count, people, by, plan, shown, merged, lost, outlet
        )
