"""Stream an access log as exchanges, a block of lines at a time."""

from __future__ import annotations

import io
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from replaykit.errors import InputError
from replaykit.importers.json_stream import DamagedJsonError
from replaykit.importers.logs.common import stamped_field
from replaykit.importers.logs.common_blocks import Block, read_block
from replaykit.importers.logs.format_strings import FormatString
from replaykit.importers.logs.guess import ERROR_LINE
from replaykit.importers.logs.layout import Layout, Records, document_records, survey, table_records
from replaykit.importers.logs.lines import NOTHING, LineParser
from replaykit.importers.logs.record import (
    CUT_SHORT,
    FIELDS,
    GUESSED_FORMAT,
    LogRecord,
    format_rank,
)
from replaykit.importers.logs.rows import Row, RowBuilder
from replaykit.importers.logs.spreading import Spreader
from replaykit.importers.logs.wrappers import MAX_LINE_CHARS
from replaykit.importers.options import ReadOptions
from replaykit.importers.reading import Reading
from replaykit.importers.streams import UnusableError
from replaykit.importers.times import SECOND_US
from replaykit.traffic.exchange import to_text
from replaykit.traffic.rows import Rows

# Detection gives up on a file that starts with this much of something else.
MAX_LEADING_LINES = 200_000
MAX_LEADING_CHARS = 64 << 20

_LOOKS_LIKE_A_REQUEST = re.compile(r'\b(?:GET|POST|PUT|PATCH|DELETE|HEAD)[ \t"]')
_BLOCK_CHARS = 512 << 10
_BLOCKS_AHEAD = 6
_BATCH_RECORDS = 500


def check_log_options(options: ReadOptions) -> None:
    if options.log_format:
        FormatString(options.log_format)
    for name in options.field_map:
        if name not in FIELDS and not re.fullmatch(r"(?:header|cookie)\.[\w.-]+", name):
            raise InputError(
                f"the field map names an unknown field, {name!r}",
                fix=f"write FIELD=KEY, where FIELD is one of: {', '.join(FIELDS)}, header.NAME, "
                "cookie.NAME",
            )


def read_log(head: bytes, texts: Iterator[str], reading: Reading) -> Iterator[Rows]:
    opening = to_text(head)
    if b"\r" in head and b"\n" not in head:
        opening, texts = opening.replace("\r", "\n"), (text.replace("\r", "\n") for text in texts)
    layout = survey(opening, reading.options)
    log = _Log(reading, layout)
    if layout.is_document:
        batches = log.from_records(document_records(texts, log.parser))
    elif layout.table:
        lines = (line for block in _blocks(texts) for line in io.StringIO(block, newline="\n"))
        batches = log.from_records(table_records(layout.table, lines, log.parser))
    else:
        batches = log.from_lines(texts)
    return filter(len, log.with_spread_starts(batches))


def _blocks(texts: Iterator[str]) -> Iterator[str]:
    """Blocks of whole lines. An overlong line is cut, and the last may lack its newline."""
    pending = ""
    for text in texts:
        end = text.rfind("\n") + 1
        if end and len(pending) + end >= _BLOCK_CHARS:
            yield pending + text[:end]
            pending = text[end:]
        elif end or len(pending) <= MAX_LINE_CHARS + _BLOCK_CHARS:
            pending += text
    whole, newline, last = pending.rpartition("\n")
    yield from filter(None, (whole + newline, last))


def _read_if_whole(block: str) -> Block | None:
    is_whole = block.endswith("\n") and len(block) <= MAX_LINE_CHARS
    return read_block(block) if is_whole else None


class _Log:
    def __init__(self, reading: Reading, layout: Layout) -> None:
        self._reading, self._best_rank = reading, layout.best_rank
        options = reading.options
        self.parser = LineParser(options)
        self.parser.guesses = self._best_rank < 1 and not (options.format or options.log_format)
        self.parser.guesses &= not options.field_map
        self._passed_over: set[str] = set()  # Formats.
        self._usual = ""  # The format that was admitted last.
        self._builder = RowBuilder(reading, layout.duration_unit)
        self._is_common = bool(self.parser.common_dialect) and self._best_rank <= format_rank(
            "combined"
        )
        self._fast_lines = 0
        self._formats: Counter[str] = Counter()
        # Held back from the statistics until the file proves to be a log.
        self._unread: Counter[str] = Counter()
        self._first_unread_request = 0
        self._damage = ""
        self._gave_up = False

    def from_lines(self, texts: Iterator[str]) -> Iterator[Rows]:
        line = characters = 0
        for block, read in self._read_ahead(_blocks(texts)):
            if not block.endswith("\n"):
                yield Rows.of(self._read_last_line(block, line + 1))
                break
            if read and self._is_common:
                yield self._with_unusual_lines(read, block, line)
                count = len(read.rows) + len(read.unusual)
            else:
                yield Rows.of([] if block.isspace() else self._read_lines(block, line))
                count = block.count("\n")
            line, characters = line + count, characters + len(block)
            if self._formats and not self._fast_lines:
                self._is_common = False
            if self._should_give_up(characters):
                self._gave_up = True
                break

    def _read_ahead(self, blocks: Iterator[str]) -> Iterator[tuple[str, Block | None]]:
        """Each block with its fast reading, if any. Workers take over once one has succeeded."""
        for block in blocks:
            yield block, _read_if_whole(block) if self._is_common else None
            if self._fast_lines:
                jobs = ((each, each) for each in blocks)
                yield from self._reading.workers.map(_read_if_whole, jobs, _BLOCKS_AHEAD)

    def from_records(self, records: Records) -> Iterator[Rows]:
        rows: list[Row] = []
        try:
            for number, record in records:
                if row := self._row(record, number):
                    rows.append(row)
                if len(rows) == _BATCH_RECORDS:
                    yield Rows.of(rows)
                    rows = []
                if not self._formats and self._should_give_up(0):
                    self._gave_up = True
                    break
        except DamagedJsonError as error:
            self._damage = str(error)
        yield Rows.of(rows)

    def with_spread_starts(self, batches: Iterator[Rows]) -> Iterator[Rows]:
        """Spread the starts if the clock has whole seconds. At the end, report on the file."""
        spreader = Spreader()
        for rows in batches:
            clock = self._clock()
            if clock and clock[0] == SECOND_US:
                spreader.note_order(rows, logged_at_end=clock[1] != "start")
                yield from spreader.add(rows)
            else:
                yield from (*spreader.finish(), rows)
        yield from spreader.finish()
        self._report(spreader.is_newest_first)

    def _with_unusual_lines(self, read: Block, block: str, before: int) -> Rows:
        rows, unusual, ingress = read
        rows.line, plain = rows.line + before + 1, len(rows) - ingress
        texts = block.split("\n") if unusual else []
        if others := [row for n in unusual if (row := self._read_line(texts[n], before + n + 1))]:
            rows = Rows.joined([rows, Rows.of(others)])
            rows = rows[np.argsort(rows.line)]
        for dialect, lines in ((self.parser.common_dialect, plain), ("ingress-nginx", ingress)):
            if lines:
                self._fast_lines += lines
                self._note_rank(format_rank(dialect))
                self._formats[dialect] += lines
                self._builder.clocks[SECOND_US, stamped_field(dialect)] += lines
        return rows

    def _read_lines(self, block: str, before: int) -> list[Row]:
        lines = enumerate(block.split("\n")[:-1], before + 1)
        return [row for number, text in lines if (row := self._read_line(text, number))]

    def _read_line(self, text: str, number: int) -> Row | None:
        record = self.parser.parse(text)
        if record is None and not self._first_unread_request:
            suspect = _LOOKS_LIKE_A_REQUEST.search(text) and not ERROR_LINE.search(text)
            self._first_unread_request = number if suspect else 0
        return self._row(record, number)

    def _read_last_line(self, text: str, number: int) -> list[Row]:
        record = self.parser.parse(text)
        if (record is None or record.caveat == CUT_SHORT) and self._formats:
            self._damage = "is truncated"
            return []
        row = self._row(record, number)
        return [row] if row else []

    def _row(self, record: LogRecord | None, number: int) -> Row | None:
        if record is NOTHING:
            return None
        if record is None or not record.format:
            self._unread[record.left_out if record else "unrecognized_line"] += 1
            return None
        if record.format != self._usual and not self._admit(record.format):
            self._unread["lesser_format"] += 1
            return None
        self._formats[record.format] += 1
        return self._builder.build(record, number)

    def _admit(self, format_name: str) -> bool:
        """Whether lines of this format are to be read."""
        if format_rank(format_name) < self._best_rank:
            self._passed_over.add(format_name)
            return False
        self._note_rank(format_rank(format_name))
        self._usual = format_name
        return True

    def _note_rank(self, rank: int) -> None:
        """From now on, leave out lines of a lower rank: they are the app's notes of a request."""
        if rank > self._best_rank:
            self._best_rank, self._usual = rank, ""
        self.parser.guesses &= self._best_rank < 1

    def _should_give_up(self, characters: int) -> bool:
        too_far = self._unread.total() > MAX_LEADING_LINES or characters > MAX_LEADING_CHARS
        return too_far and not self._formats and not self._reading.options.format

    def _clock(self) -> tuple[int, str] | None:
        """The resolution of most lines, and the field that holds their time."""
        return next((clock for clock, _ in self._builder.clocks.most_common(1)), None)

    def _report(self, is_newest_first: bool) -> None:
        reading, stats = self._reading, self._reading.stats
        if not self._formats:
            raise self._not_a_log()
        stats.left_out += self._unread + Counter(truncated_line=self.parser.unwrapper.unfinished)
        for name in self._formats:
            reading.note_format(name)
        if self._damage:
            reading.note_damage(self._damage)
        if GUESSED_FORMAT in self._formats:
            stats.warn(
                f"{reading.name} has lines in no known format; their time, client and request were "
                "guessed. Give --log-format (text) or --field-map (keys or columns) to read them "
                "exactly."
            )
        for name in sorted(self._passed_over - {GUESSED_FORMAT}):
            stats.warn(
                f"{reading.name} also has lines in the {name} format. They were taken for the "
                f"app's notes of the same requests, and left out. Give --format {name} to read "
                "them instead."
            )
        if missing := self.parser.keyed.keys_not_found:
            stats.warn(f"{reading.name} lacks the key that is mapped to {', '.join(missing)}.")
        if self._first_unread_request:
            stats.warn(
                f"{reading.name} has lines that mention a request but fit no format, first at line "
                f"{self._first_unread_request}. If they are access-log lines, give --log-format."
            )
        if clock := self._clock():
            reading.note_clock(clock[0], "unknown" if clock[1] == "time" else clock[1])
            if clock[0] == SECOND_US:
                order = "from the last line to the first" if is_newest_first else "in log order"
                stats.clock["within_second"] = f"spread evenly, {order}"

    def _not_a_log(self) -> UnusableError:
        options = self._reading.options
        what = "the file is not a HAR, a packet capture or an access log in a known format"
        fix = "for a custom log, give the server's format with --log-format"
        by_key = (
            "name the keys or columns, as in --field-map method=KEY --field-map url=KEY, or "
            "--field-map request=KEY for a whole request line"
        )
        if self.parser.saw_keys:
            fix = (
                f"{by_key}; if one holds a custom log line, give --log-format; if none holds the "
                "method, export the log again with it"
            )
        if self._damage:
            what, fix = f"the file {self._damage}", "export or copy it again"
        elif self._gave_up:
            fix += "; if access lines only begin far into the file, name their --format"
        elif not self._unread:
            what, fix = "the file has no log lines", "check how it was captured"
        elif "unrecognized_line" not in self._unread:
            what = f"the file has only broken rows or lines longer than {MAX_LINE_CHARS >> 20} MiB"
            fix = "export it again, with one request on each line"
        elif options.log_format:
            what, fix = "no line fits the log format", "copy it exactly from the server's settings"
        elif options.field_map:
            what = "no line has the keys that the field map names"
            fix = f"{by_key}; write nested keys as outer.inner"
        elif options.format:
            what, fix = f"no line is in the {options.format} format", "leave --format out"
        return UnusableError(what, self._reading.name, fix)
