"""What the user should know about an import before replaying it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from replaykit.compiler.apply.seeds import SeedMaps
from replaykit.compiler.draft import Document
from replaykit.errors import InputError
from replaykit.sanitize.decide.keep_rules import UNEXPLAINED
from replaykit.sanitize.evidence import CROWD
from replaykit.sanitize.policy import Policy
from replaykit.sanitize.review import Review
from replaykit.traffic.stats import ImportStats

_ROUTES_NAMED = 20
_FIELDS_NAMED = 5
_OPTION_PLACES = ("query.", "form.", "json", "multipart.", "xml")
_LEFT_OUT_BY_DEFAULT = frozenset(
    {"began_before_the_capture", "static_asset", "cache_hit", "third_party", "name_lookup"}
)


def nothing_kept(stats: ImportStats) -> InputError:
    reasons = ", ".join(f"{n:,} {why.replace('_', ' ')}" for why, n in stats.left_out.most_common())
    by_default = not _LEFT_OUT_BY_DEFAULT.isdisjoint(stats.left_out)
    fix = "pass --all to keep those too" if by_default else "widen the filters, or the sample"
    return InputError(f"every request was left out: {reasons}", "", fix, "\n".join(stats.warnings))


def advise(
    stats: ImportStats,
    steps: Sequence[Document],
    review: Review,
    policy: Policy,
    seeds: SeedMaps,
    people: int,
    label: Callable[[str], str],
) -> None:
    if missing := sum(bool(step.get("body_missing")) for step in steps):
        stats.warn(
            f"{missing} step(s) write with a body that was not captured, and say body_missing. "
            "Give one with --body 'POST /path=FILE', or add it to the step."
        )
    if stats.caveats.get("signature_not_recomputed"):
        stats.warn("Some requests are signed, and the signature cannot be recomputed.")
    if people < CROWD and any(
        entry.field.startswith("path.")
        and "replaced" in entry.actions
        and "bound" not in entry.actions
        for entry in review.fields
    ):
        stats.warn(
            "Some path segments came from no reply and were replaced, so the target will not know "
            "them. In a --policy, keep those that are route words and map those that are ids."
        )
    if fields := [e.field for e in review.fields if UNEXPLAINED in e.actions.get("replaced", ())]:
        if fields := [name for name in fields if name.startswith(_OPTION_PLACES)]:
            more = f" and {len(fields) - _FIELDS_NAMED} more" * (len(fields) > _FIELDS_NAMED)
            stats.warn(
                f"Nothing shows whether {', '.join(fields[:_FIELDS_NAMED])}{more} held the app's "
                "words or a person's, so they were replaced. Keep the app's in a --policy, or let "
                "--try find them."
            )
    for number in policy.unused():
        stats.warn(f"Rule {number} of the policy matched nothing.")
    for first, later, route in policy.hidden():
        stats.warn(
            f"Rule {first} of the policy also matches {label(route)}, and so hides rule {later} "
            f"there: a * stands for any text, slashes too. Put rule {later} first."
        )
    for file, rows in seeds.rows_needed().items():
        stats.warn(f"{file} needs at least {rows:,} rows, one for each id that is mapped to it.")


def advise_on_set_up(
    stats: ImportStats, sections: Document, seeds: SeedMaps, unvisited: Sequence[str]
) -> None:
    """`unvisited` are the log's routes that no example shows, the busiest first."""
    records = sections["records"]
    if unvisited:
        more = len(unvisited) - _ROUTES_NAMED
        routes = ", ".join(unvisited[:_ROUTES_NAMED]) + f" and {more} more" * (more > 0)
        stats.warn(f"The example does not visit {routes}. Add another --example that does.")
    if unlisted := [n for n, kind in records.items() if not {"lists", "search"} & kind.keys()]:
        stats.warn(
            f"No captured read lists these records: {', '.join(unlisted)}. Under records:, give "
            "each kind a list or a file."
        )
    for name, kind in records.items():
        has_terms = any(each.get("capture") for each in kind.get("lists", ()))
        if kind.get("search") and not (has_terms or "reads" in kind):
            stats.warn(
                "A search is sent with a stand-in, and set-up cannot try other terms. A run that "
                f"needs its results and gets none is invalid. Give records.{name} a file of terms, "
                "or keep the field in a --policy."
            )
    if sections.get("bind") is False:
        stats.warn(
            "With --all, requests are sent with stand-ins for their records. To use the target's "
            "own, delete the line `bind: false`."
        )
    for name in sorted(kind.name for kind in seeds.kinds if kind.name in records):
        stats.warn(
            f"The policy maps only some fields that name a {name}, so one {name} may become two. "
            f"Map them all, or map none and give records.{name} a file."
        )
