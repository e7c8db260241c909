"""Rules of the policy, on fields that name records."""

from collections import defaultdict

from replaykit.workload.timeline.file import read_rows
from tests.support.importing import imported

MAP = "action: map, file: shows.csv"


def with_rules(folder, recording, *rules):
    policy = folder / "privacy.yaml"
    policy.write_text("replaykit_privacy: 1\nrules:\n" + "".join(f"  - {{{r}}}\n" for r in rules))
    return imported(folder, recording.har, policy=policy)


def cells(result, *steps):
    return [
        (row, next(iter(row["row"].values())))
        for row in read_rows(result.workload)
        if row["step"] in steps
    ]


def test_two_keys_of_one_record_take_one_row(recording, tmp_path):
    result = with_rules(
        tmp_path,
        recording,
        f"field: path.3, route: /api/shows/*/reviews*, {MAP}, column: id",
        f"field: path.3, route: /api/shows/*, {MAP}, column: slug",
    )
    rows, pairs = {}, defaultdict(set)
    for row, cell in cells(result, "get_show", "list_show_reviews"):
        _, _, column, number = cell["ref"].split(".")
        if column == "slug":
            rows[row["session"]] = number
        elif row["session"] in rows:
            pairs[rows.pop(row["session"])].add(number)
    assert len(pairs) > 30
    assert all(ids == {slug} for slug, ids in pairs.items())


def test_a_rule_can_leave_linked_values_alone(recording, tmp_path):
    rule = "field: path.3, route: /api/tickets/*, action: map, file: tickets.csv, column: id"
    for only, kinds in (("", {"ref"}), (", only: unlinked", {"ref", "got"})):
        result = with_rules(tmp_path, recording, rule + only)
        assert {next(iter(cell)) for _, cell in cells(result, "get_ticket")} == kinds


def test_a_rule_that_hides_another_is_named(recording, tmp_path):
    result = with_rules(
        tmp_path,
        recording,
        f"field: path.3, route: /api/shows/*, {MAP}, column: slug",
        f"field: path.3, route: /api/shows/*/reviews, {MAP}, column: id",
    )
    hides = "Rule 1 of the policy also matches GET /api/shows/*/reviews, and so hides rule 2"
    assert any(warning.startswith(hides) for warning in result.account.warnings)
