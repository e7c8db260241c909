"""Tell a stand-in from a real value, without the key."""

from __future__ import annotations

from replaykit.detect.values import Kind, classify
from replaykit.sanitize.standins.marks import is_marked
from replaykit.sanitize.standins.network import is_reserved_email, is_unroutable
from replaykit.sanitize.standins.numbers import TEST_CARD_PREFIXES, digits_of
from replaykit.sanitize.standins.phones import is_fictional
from replaykit.sanitize.standins.tokens import split_extension

_TEST_CARDS = (*TEST_CARD_PREFIXES.values(), "411111", "424242", "401288", "510510", "371449")


def is_stand_in(text: str, kind: Kind | None = None) -> bool:
    """Whether the text is from a reserved range or bears the check mark.

    Stand-ins for names, words, dates and short numbers have neither.
    """
    match kind or classify(text):
        case Kind.EMAIL:
            return is_reserved_email(text)
        case Kind.IP:
            return is_unroutable(text)
        case Kind.JWT:
            return is_marked(text.rpartition(".")[2])
        case Kind.IBAN if is_marked(text.replace(" ", "").upper()[4:]):
            return True
        case Kind.CARD if digits_of(text).startswith(_TEST_CARDS):
            return True
        case Kind.CARD | Kind.PHONE | Kind.LONG_NUMBER:
            return is_fictional(text) or is_marked(digits_of(text)) or is_marked(text)
    return is_marked(text) or is_marked(split_extension(text)[0])
