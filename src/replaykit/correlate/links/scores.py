"""How likely it is that the client took a value from one place in one reply.

A match earns each feature's weight, times the feature's strength. Its evidence decides whether it
is a link, a guess or nothing. Its preference only orders the matches that got the same verdict.

After `POST /companies` is answered with 201 and `{"id": 7}`, `company_id: 7` earns 50 for
`same_place`, 30 for `both_ids`, 14 for `from_a_write` and `created`, and 7 for
`unlikely_by_chance`. `org_id: 7` lacks only the first, and is still a link. `org_id: 1` is not,
unless other sessions agree, and neither is `rating: 7`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from replaykit.correlate.links import features as f
from replaykit.correlate.links.features import EVIDENCE, PREFERENCE, Feature, Match, ValueClass
from replaykit.correlate.links.request_values import RequestValue, Strictness

GUESS = 45  # With this much evidence the link is made, and a note says that it is a guess.
LINK = 50
CONCLUSIVE = 80  # With this much, in a place that stands alone, no further reply is searched.


class Score(NamedTuple):
    evidence: float
    preference: float
    features: Mapping[str, float]  # The points that each feature gave, by its name.

    @property
    def is_guess(self) -> bool:
        return self.evidence < LINK

    @property
    def rank(self) -> tuple[bool, float]:
        """A sort key: any link beats any guess, and then the total decides."""
        return not self.is_guess, self.evidence + self.preference

    def has(self, feature: Feature) -> bool:
        return feature.__name__ in self.features


def value_class(use: RequestValue) -> ValueClass:
    """The column of the tables that applies to a value."""
    if use.strictness is Strictness.DISTINCTIVE:
        return ValueClass.TOKEN if use.rotates else ValueClass.ID
    if use.strictness is Strictness.SMALL_ID:
        return ValueClass.VERSION if use.rotates and not use.is_id else ValueClass.NUMBER
    return _CLASSES[use.strictness]


_CLASSES = {
    Strictness.SAME_NAME: ValueClass.SHORT,
    Strictness.WHOLE_FIELD: ValueClass.WORDS,
    Strictness.CHOSEN_NAME: ValueClass.NAME,
}


def _points(
    table: Mapping[Feature, tuple[float, ...]], match: Match, column: ValueClass
) -> dict[str, float]:
    return {
        feature.__name__: weights[column] * strength
        for feature, weights in table.items()
        if weights[column] and (strength := feature(match))
    }


def weigh(match: Match, column: ValueClass) -> Score:
    """A match's evidence, which does not depend on its rivals."""
    points = _points(EVIDENCE, match, column)
    return Score(sum(points.values()), 0, points)


def with_preference(score: Score, match: Match, column: ValueClass) -> Score:
    points = _points(PREFERENCE, match, column)
    both = {name: score.features.get(name, 0) + earned for name, earned in points.items()}
    return Score(score.evidence, sum(points.values()), {**score.features, **both})


def is_conclusive(score: Score, match: Match) -> bool:
    """Whether a match is good enough to end the search.

    An id that rotates, such as a revision's, needs less. Its search starts at the latest reply, and
    an older one would be wrong however well it scored.
    """
    needed = LINK if match.use.rotates and match.use.is_id else CONCLUSIVE
    return score.evidence >= needed and f.stands_alone(match)
