"""Stand-ins for dates and times, in the layout of the original."""

from __future__ import annotations

import re
from datetime import timedelta
from functools import cached_property

from replaykit.detect.times import DAY_US, EPOCH, SECOND_US, Moment, format_time, parse_time
from replaykit.sanitize.standins.keyed_random import KeyedRandom, SecretKey
from replaykit.sanitize.standins.numbers import digit_run

_YEAR_1905, _YEAR_2015 = -23_741 * DAY_US, 16_436 * DAY_US
_LONGEST_DATE = len("Wednesday, September 10, 2025")
_YEAR = re.compile(r"(?:19|20)[0-9][0-9]")
_DAY_AND_MONTH = re.compile(r"%-?[dm]\W{0,2}%-?[dm]\W{0,2}%[Yy]")
_FIRST_TWO = re.compile(r"([0-9]{1,2})[^0-9]*([0-9]{1,2})")
_NUMBER = re.compile(r"[0-9]+")
_CLOCK = re.compile(r"([0-9]{1,2})((?::[0-9]{2})+)(\.[0-9]+)?")
_EXPIRY = re.compile(r"[0-9]{2}/([0-9]{2})")
_TRIES = 200


class Dates:
    """Recent dates all move by one keyed number of weeks, so ranges keep their order.

    Whoever guesses one such date knows the shift. Birth dates and other old or personal dates
    therefore each move by an amount of their own.
    """

    def __init__(self, key: SecretKey) -> None:
        self._key = key
        self._captured_days: set[int] = set()
        self._day_comes_first: set[bool] = set()  # As shown by dates such as 25/12/2024.

    def observe(self, text: str) -> None:
        names_a_day = len(text) <= _LONGEST_DATE and (":" not in text or "00:00:00" in text)
        if names_a_day and _YEAR.search(text) and (moment := parse_time(text)):
            self._captured_days.add(_local_us(moment) // DAY_US)
            if _DAY_AND_MONTH.match(moment.format) and not _reads_both_ways(text, moment):
                self._day_comes_first.add(_is_day_first(moment))

    def replace(self, text: str, rng: KeyedRandom, attempt: int, personal: bool) -> str:
        moment = parse_time(text)
        if moment is None:
            return _partial(text, rng, attempt)
        local_us = _local_us(moment)
        is_recent = local_us >= _YEAR_2015 and not personal
        if moment.format.startswith("epoch") or (is_recent and local_us % DAY_US):
            nudge_us = rng.below(4 ** min(attempt, 12)) * SECOND_US
            made = self._shifted(text, moment, nudge_us)
        else:
            made = self._shifted(text, moment, 0) if is_recent and attempt == 0 else None
        return made or self._scattered(text, moment, rng, attempt)

    def _shifted(self, text: str, moment: Moment, nudge_us: int) -> str | None:
        """None if the result might not be valid where the original is."""
        order = self._day_comes_first
        is_ambiguous = _reads_both_ways(text, moment)
        if is_ambiguous and order == {not _is_day_first(moment)}:
            moment = _other_way_round(moment)
        local_us = _local_us(moment)
        made = _written(text, moment, local_us + self._shift_us(local_us) + nudge_us)
        order_is_known = len(order) == 1 or ("." in moment.format[:4] and not order)
        if is_ambiguous and not order_is_known and not _reads_both_ways(made, moment):
            return None
        return None if _gained_zero(text, made) else made

    def _scattered(self, text: str, moment: Moment, rng: KeyedRandom, attempt: int) -> str:
        local_us, is_ambiguous = _local_us(moment), _reads_both_ways(text, moment)
        for _ in range(_TRIES):
            # Earlier, so that an adult stays one and nobody is born in the future.
            move_us = rng.between(20, min(1000 + 200 * attempt, 20_000)) * DAY_US
            earlier = local_us - move_us >= _YEAR_1905
            made = _written(text, moment, local_us + (-move_us if earlier else move_us))
            if (
                len(made) == len(text)
                and ("May" in made) == ("May" in text)  # It is both a name and its abbreviation.
                and not _gained_zero(text, made)
                and (not is_ambiguous or _reads_both_ways(made, moment))
                and not self._is_captured_day(made)
            ):
                break
        return made

    def _is_captured_day(self, text: str) -> bool:
        moment = parse_time(text)
        return moment is not None and _local_us(moment) // DAY_US in self._captured_days

    def _shift_us(self, local_us: int) -> int:
        # The start and the end of a day stay what they are.
        is_boundary = (local_us + SECOND_US) % DAY_US <= SECOND_US
        days, within_day_us = self._shift
        return days * DAY_US + (0 if is_boundary else within_day_us)

    @cached_property
    def _shift(self) -> tuple[int, int]:
        """Forwards, so that bookings and expiry dates stay in the future."""
        rng = self._key.rng("date shift")
        within_day_us = rng.between(60 * SECOND_US, 3000 * SECOND_US)
        recent = {day for day in self._captured_days if day * DAY_US >= _YEAR_2015}
        first = rng.between(4, 30)
        weeks = next(
            (
                weeks
                for weeks in range(first, 1000)
                if all(day + 7 * weeks not in recent for day in recent)
            ),
            first,
        )
        return 7 * weeks, within_day_us


def _local_us(moment: Moment) -> int:
    return moment.epoch_us + moment.offset_us


def _gained_zero(text: str, made: str) -> bool:
    return text.isdigit() and made[0] == "0" != text[0]


def _is_day_first(moment: Moment) -> bool:
    return moment.format.startswith(("%d", "%-d"))


def _reads_both_ways(text: str, moment: Moment) -> bool:
    """03/04/2025 is in March or in April."""
    numbers = _FIRST_TWO.match(text) if _DAY_AND_MONTH.match(moment.format) else None
    return numbers is not None and max(map(int, numbers.groups())) <= 12


def _other_way_round(moment: Moment) -> Moment:
    when = EPOCH + timedelta(microseconds=_local_us(moment))
    moved = when.replace(day=when.month, month=when.day) - when
    layout = re.sub("(?<=[%-])[dm]", lambda old: "m" if old[0] == "d" else "d", moment.format)
    return Moment(moment.epoch_us + moved.days * DAY_US, layout, moment.offset_us)


def _written(text: str, moment: Moment, local_us: int) -> str:
    made = format_time(local_us, moment.format)
    if moment.format == "epoch_float":
        made = made.ljust(len(text), "1")[: len(text)]
        return made[:-1] + "1" if made[-1] == "0" != text[-1] else made
    return made


def _partial(text: str, rng: KeyedRandom, attempt: int) -> str:
    """A time of day, a month, or a date whose month is named in another language."""
    if clock := _CLOCK.match(text):
        hour, rest, fraction = clock.groups("")
        latest = 12 if text[-1] in "mM" else 23
        low, high = (1, 9) if len(hour) == 1 else (0 if latest > 12 else 1, latest)
        rest = _NUMBER.sub(lambda _: f"{rng.below(60):02}", rest)
        fraction = fraction and "." + digit_run(fraction[1:], rng)
        return f"{rng.between(low, high):0{len(hour)}}{rest}{fraction}{text[clock.end() :]}"
    if expiry := _EXPIRY.fullmatch(text):
        year = (int(expiry[1]) + rng.between(1, 4 + attempt)) % 100
        return f"{rng.between(1, 12):02}/{year:02}"
    return _NUMBER.sub(lambda found: _calendar_number(found[0], rng, attempt), text)


def _calendar_number(number: str, rng: KeyedRandom, attempt: int) -> str:
    if len(number) == 4:
        years = rng.between(1, min(3 + attempt, 90))
        return str(int(number) + (years if int(number) >= 2015 else -years))
    if len(number) > 2:
        return digit_run(number, rng)
    return f"{rng.between(1, 12 if len(number) == 2 else 9):0{len(number)}}"
