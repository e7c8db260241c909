import random

import pytest

from replaykit.detect import lexicon
from replaykit.detect.words import is_name, is_vocabulary, is_word


@pytest.mark.parametrize(
    "text",
    """products price_asc -created_at wishlists nbformat jsi18n oauth2 AWS4-HMAC-SHA256 en-US EUR
    warenkorb commandes pedidos Untitled1.ipynb page mark""".split(),
)
def test_vocabulary(text):
    assert is_vocabulary(text)


@pytest.mark.parametrize(
    "text", ["Jane Doe", "Mark King", "order-123456", "a1b2c3", "kowalski", "zvabadond"]
)
def test_not_vocabulary(text):
    assert not is_vocabulary(text)


@pytest.mark.parametrize("name", "john Smith MARÍA Müller kowalski priya wei Иванов jack".split())
def test_names(name):
    assert is_name(name)


def test_invented_names_are_not_words_even_in_pieces():
    rng = random.Random(1)
    sounds = ["br dr sk gr st".split(), *["aeiou", "bdklmnrstv"] * 2, "aeiou", "nd sk lt".split()]
    invented = {"".join(map(rng.choice, sounds)) for _ in range(2000)} | {"driveland", "brakedesk"}
    assert [word for word in invented if is_word(word)] == []


def test_dictionary_is_searched_from_end_to_end():
    assert all(lexicon.frequency(word) for word in ("a", "aardvark", "middle", "zygote"))
    assert lexicon.frequency("the") > lexicon.frequency("cart") > lexicon.frequency('"\n') == 0
