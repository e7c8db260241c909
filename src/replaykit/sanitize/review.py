"""The privacy report: what was done to each field and why, and every value that stayed."""

from __future__ import annotations

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path

from replaykit.errors import InputError
from replaykit.files import read_text
from replaykit.sanitize.evidence import CERTAIN, Evidence

VERSION = 1
_SAMPLED = 2048
_KEPT_LISTED = 100
_SHOWN_LENGTH = 60
_PATHS, _PATH_WORDS_SHOWN = "(paths)", 20


@dataclass(frozen=True)
class FieldReview:
    field: str
    actions: dict[str, list[str]]  # What was done, with the reasons.
    distinct_before: int
    distinct_after: int
    estimated: bool


@dataclass(frozen=True)
class KeptValues:
    field: str
    evidence: str
    values: list[str]
    more: bool  # Whether there are further values than those listed.


@dataclass(frozen=True)
class Review:
    fields: list[FieldReview]
    kept: list[KeptValues]  # Riskiest first.

    def as_dict(self) -> dict[str, object]:
        return {"replaykit_review": VERSION, **asdict(self)}


@dataclass(slots=True)
class Tally:
    """One field's decisions. Past a few thousand values, distinct counts come from a sample."""

    actions: set[tuple[str, str]] = field(default_factory=set)
    kept: dict[Evidence, set[str]] = field(default_factory=dict)
    sample: dict[int, int] = field(default_factory=dict)
    mask: int = 0

    def note(self, action: str, why: str, original: str, result: object) -> None:
        self.actions.add((action, why))
        self._sample(zlib.crc32(original.encode("utf-8", "replace")), result)

    def sample_all(self, originals: list[str], results: list[str]) -> None:
        digests = [zlib.crc32(original.encode("utf-8", "replace")) for original in originals]
        for digest, result in zip(digests, results, strict=True):
            if not digest & self.mask:
                self._sample(digest, result)

    def _sample(self, digest: int, result: object) -> None:
        if not digest & self.mask:
            self.sample[digest] = hash(result)
            if len(self.sample) > _SAMPLED:
                self.mask = self.mask * 2 + 1
                self.sample = {old: new for old, new in self.sample.items() if not old & self.mask}

    def keep(self, text: str, evidence: Evidence) -> None:
        self.note("kept", evidence.reason, text, text)
        listed = self.kept.setdefault(evidence, set())
        if len(listed) <= _KEPT_LISTED:
            listed.add(text)

    def absorb(self, other: Tally) -> None:
        self.actions |= other.actions
        self.mask |= other.mask
        both = self.sample | other.sample
        self.sample = {old: new for old, new in both.items() if not old & self.mask}
        for evidence, values in other.kept.items():
            self.kept.setdefault(evidence, set()).update(values)


def build_review(tallies: dict[str, Tally], quoted: list[str]) -> Review:
    """`quoted` are the captured words that stand in the workload outside any value."""
    fields, kept = [], []
    for name, tally in sorted(tallies.items()):
        actions: dict[str, list[str]] = {}
        for action, why in sorted(tally.actions):
            actions.setdefault(action, []).append(why)
        scale = tally.mask + 1
        before, after = len(tally.sample), len(set(tally.sample.values()))
        fields.append(FieldReview(name, actions, before * scale, after * scale, scale > 1))
        for evidence, values in tally.kept.items():
            listed = sorted(values)[:_KEPT_LISTED]
            if evidence is not Evidence.NO_CONTENT:
                entry = KeptValues(name, evidence.reason, listed, len(values) > len(listed))
                kept.append((evidence, entry))
    if quoted:
        kept.append(
            (Evidence.QUOTED, KeptValues("(elsewhere)", Evidence.QUOTED.reason, quoted, False))
        )
    return Review(fields, [entry for _, entry in sorted(kept, key=lambda item: item[0])])


def load_review(path: Path) -> Review:
    try:
        stored = json.loads(read_text(path, "privacy report"))
        if stored["replaykit_review"] > VERSION:
            raise InputError("the privacy report is of a newer version", str(path), "upgrade")
        review = Review(
            [FieldReview(**entry) for entry in stored["fields"]],
            [KeptValues(**entry) for entry in stored["kept"]],
        )
        review_lines(review, None)  # Whatever cannot be shown is not a report.
        return review
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(
            "this is not a privacy report",
            str(path),
            "import the capture again, or delete the file",
        ) from None


def _shown(values: list[str], limit: int | None) -> str:
    texts = [json.dumps(value[:_SHOWN_LENGTH], ensure_ascii=False) for value in values[:limit]]
    return ", ".join(texts + ["..."] * (len(values) > len(texts)))


def review_lines(review: Review, limit: int | None) -> list[str]:
    """With a limit, long lists are cut. Each certain kind of evidence takes one line."""
    changed = [entry for entry in review.fields if set(entry.actions) != {"kept"}]
    doubtful = [kept for kept in review.kept if kept.evidence not in CERTAIN]
    if limit:
        doubtful = _with_paths_joined(doubtful)
    fields = changed[:limit] if limit else review.fields
    names = [entry.field for entry in fields] + [kept.field for kept in doubtful[:limit]]
    width = min(44, max(map(len, names), default=0))
    lines = [f"Fields: {len(review.fields)}, of which {len(changed)} changed"]
    for entry in fields:
        about = "~" * entry.estimated
        counts = f"{about}{entry.distinct_before:,} -> {about}{entry.distinct_after:,}"
        done = "; ".join(f"{action} ({', '.join(why)})" for action, why in entry.actions.items())
        lines.append(f"  {entry.field:<{width}}  {counts:>9}  {done}")
    if len(fields) < len(changed):
        lines.append(f"  and {len(changed) - len(fields)} more")
    if doubtful:
        lines.append("Kept as captured, riskiest first")
    for kept in doubtful[:limit]:
        shown = _shown(kept.values, limit and (_PATH_WORDS_SHOWN if kept.field == _PATHS else 5))
        lines.append(f"  {kept.field:<{width}}  {shown}  ({kept.evidence})")
    if limit and len(doubtful) > limit:
        lines.append(f"  and {len(doubtful) - limit} more; `inspect --fields` lists all")
    return lines + _folded(review, is_counted=bool(limit))


def _with_paths_joined(doubtful: list[KeptValues]) -> list[KeptValues]:
    """With a line for each route, the words of paths would crowd out every other value."""
    reason = Evidence.PLACE_IN_PATH.reason
    in_paths = [kept for kept in doubtful if kept.evidence == reason]
    if len(in_paths) < 2:
        return doubtful
    words = sorted({word for kept in in_paths for word in kept.values})
    joined = KeptValues(_PATHS, reason, words, any(kept.more for kept in in_paths))
    others = [kept for kept in doubtful if kept.evidence != reason]
    others.insert(doubtful.index(in_paths[0]), joined)
    return others


def _folded(review: Review, is_counted: bool) -> list[str]:
    by_reason: dict[str, set[str]] = {}
    for kept in review.kept:
        if kept.evidence in CERTAIN:
            by_reason.setdefault(kept.evidence, set()).update(kept.values)
    lines = [
        f"  {len(values):>5,}  {why}" + ("" if is_counted else f": {_shown(sorted(values), None)}")
        for why, values in by_reason.items()
    ]
    return ["Kept as the app's own", *lines] if lines else []
