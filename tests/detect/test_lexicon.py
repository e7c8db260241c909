"""What the lexicon assumes about the data of pyspellchecker and Faker.

.ci/installs also runs this file on the lowest and the newest versions that pyproject.toml allows.
"""

import pytest
from faker import Faker
from spellchecker import SpellChecker

from replaykit.detect import lexicon
from replaykit.detect.names import fold


@pytest.mark.parametrize("language", ["en", "de", "fr", "es", "pt", "it", "nl", "ru"])
def test_counts_are_those_of_the_public_interface(language):
    counts = SpellChecker(language=language).word_frequency.dictionary
    least = 1 if language in ("en", "de") else 100
    words = [word for word, count in counts.items() if count >= least and word.isalpha()]
    assert len(words) > 5_000
    sample = [*words[::101], words[-1]]
    assert [word for word in sample if lexicon.frequency(word, language) != counts[word]] == []


def test_english_counts_are_on_the_scale_that_the_thresholds_assume():
    assert 30_000_000 < lexicon.frequency("the") < 200_000_000


@pytest.mark.parametrize("locale", ["en_US", "de_DE", "es_ES", "pl_PL", "ru_RU", "ja_JP", "zh_CN"])
def test_the_names_that_faker_draws_are_known(locale):
    faker = Faker(locale)
    faker.seed_instance(1)
    drawn = {draw() for draw in (faker.first_name, faker.last_name) for _ in range(100)}
    assert {fold(name) for name in drawn} - lexicon.all_names() == set()


def test_every_list_has_its_usual_size():
    assert len(lexicon.all_names()) > 40_000
    assert len(lexicon.other_languages_words()) > 5_000
    assert lexicon.placeholder_words() == list(Faker("en_US").get_words_list())


@pytest.mark.parametrize("locale", lexicon._OTHERS)
def test_the_words_of_other_languages_are_those_that_faker_draws(locale):
    assert set(lexicon.placeholder_words(locale)) == set(Faker(locale).get_words_list())
