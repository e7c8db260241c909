"""Stand-ins for dates and times, in the layout of the original."""

from __future__ import annotations

import re
from functools import cached_property

from replaykit.detect.times import DAY_US, SECOND_US, Moment, format_time, parse_time
from replaykit.sanitize.standins.dice import Dice, Key
from replaykit.sanitize.standins.numbers import digit_run

_YEAR_1905, _YEAR_2015 = -23_741 * DAY_US, 16_436 * DAY_US
_LONGEST_DATE = len("Wednesday, September 10, 2025")
_YEAR = re.compile(r"(?:19|20)[0-9][0-9]")
_EITHER_ORDER = re.compile(r"%-?[dm][-/]%-?[dm][-/]%[Yy]")
_NUMBER = re.compile(r"[0-9]+")
_CLOCK = re.compile(r"([0-9]{1,2})((?::[0-9]{2})+)(\.[0-9]+)?")
_EXPIRY = re.compile(r"[0-9]{2}/([0-9]{2})")
_TRIES = 40


class Dates:
    """Recent dates all move by one keyed number of weeks, so ranges keep their order.

    Whoever guesses one such date knows the shift. Birth dates and other old or personal dates
    therefore each move by an amount of their own.
    """

    def __init__(self, key: Key) -> None:
        self._key = key
        self._captured_days: set[int] = set()

    def observe(self, text: str) -> None:
        names_a_day = len(text) <= _LONGEST_DATE and (":" not in text or "00:00:00" in text)
        if names_a_day and _YEAR.search(text) and (moment := parse_time(text)):
            self._captured_days.add((moment.epoch_us + moment.offset_us) // DAY_US)

    def replace(self, text: str, dice: Dice, attempt: int, personal: bool) -> str:
        moment = parse_time(text)
        if moment is None:
            return _partial(text, dice, attempt)
        local_us = moment.epoch_us + moment.offset_us
        is_epoch = moment.format.startswith("epoch")
        if attempt == 0 and (is_epoch or (local_us >= _YEAR_2015 and not personal)):
            return _written(text, moment, local_us + self._shift_us(local_us))
        if is_epoch or (local_us % DAY_US and local_us >= _YEAR_2015 and not personal):
            nudge_us = dice.between(1, 4 ** min(attempt, 12)) * SECOND_US
            return _written(text, moment, local_us + self._shift_us(local_us) + nudge_us)
        for _ in range(_TRIES):
            # Earlier, so that an adult stays one and nobody is born in the future.
            days = dice.between(20, min(1000 + 200 * attempt, 20_000))
            moved_us = local_us - days * DAY_US
            if moved_us < _YEAR_1905:
                moved_us = local_us + days * DAY_US
            made = _written(text, moment, moved_us)
            if len(made) == len(text) and not self._is_captured_day(made):
                break
        return made

    def _is_captured_day(self, text: str) -> bool:
        moment = parse_time(text)
        return moment is not None and (
            (moment.epoch_us + moment.offset_us) // DAY_US in self._captured_days
        )

    def _shift_us(self, local_us: int) -> int:
        # The start and the end of a day stay what they are.
        is_boundary = (local_us + SECOND_US) % DAY_US <= SECOND_US
        days, within_day_us = self._shift
        return days * DAY_US + (0 if is_boundary else within_day_us)

    @cached_property
    def _shift(self) -> tuple[int, int]:
        """Forwards, so that bookings and expiry dates stay in the future."""
        dice = self._key.dice("date shift")
        within_day_us = dice.between(60 * SECOND_US, 3000 * SECOND_US)
        recent = {day for day in self._captured_days if day * DAY_US >= _YEAR_2015}
        first = dice.between(4, 30)
        weeks = next(
            (
                weeks
                for weeks in range(first, 1000)
                if all(day + 7 * weeks not in recent for day in recent)
            ),
            first,
        )
        return 7 * weeks, within_day_us


def _written(text: str, moment: Moment, local_us: int) -> str:
    if _EITHER_ORDER.match(moment.format):
        # 03/04/2025 is read both ways round, so its stand-in must be valid both ways.
        original_day = int(format_time(moment.epoch_us + moment.offset_us, "%d"))
        day = int(format_time(local_us, "%d"))
        if original_day <= 12 < day:
            local_us -= (day - 1 - (day - 1) % 12) * DAY_US
    made = format_time(local_us, moment.format)
    if moment.format == "epoch_float":
        made = made.ljust(len(text), "1")[: len(text)]
        return made[:-1] + "1" if made[-1] == "0" != text[-1] else made
    return made


def _partial(text: str, dice: Dice, attempt: int) -> str:
    """A time of day, a month, or a date whose month is named in another language."""
    if clock := _CLOCK.match(text):
        hour, rest, fraction = clock.groups("")
        latest = 12 if text[-1] in "mM" else 23
        low, high = (1, 9) if len(hour) == 1 else (0 if latest > 12 else 1, latest)
        rest = _NUMBER.sub(lambda _: f"{dice.below(60):02}", rest)
        fraction = fraction and "." + digit_run(fraction[1:], dice)
        return f"{dice.between(low, high):0{len(hour)}}{rest}{fraction}{text[clock.end() :]}"
    if expiry := _EXPIRY.fullmatch(text):
        year = (int(expiry[1]) + dice.between(1, 4 + attempt)) % 100
        return f"{dice.between(1, 12):02}/{year:02}"
    return _NUMBER.sub(lambda found: _calendar_number(found[0], dice, attempt), text)


def _calendar_number(number: str, dice: Dice, attempt: int) -> str:
    if len(number) == 4:
        years = dice.between(1, min(3 + attempt, 90))
        return str(int(number) + (years if int(number) >= 2015 else -years))
    if len(number) > 2:
        return digit_run(number, dice)
    return f"{dice.between(1, 12 if len(number) == 2 else 9):0{len(number)}}"
