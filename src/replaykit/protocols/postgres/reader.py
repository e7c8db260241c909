"""PostgreSQL conversations: the start-up, then each simple query or extended batch."""

from __future__ import annotations

from replaykit.importers.pcap import losses
from replaykit.importers.pcap.flow import MAX_BODY, Flow, Turn
from replaykit.importers.pcap.ordered import RequestReplyReader
from replaykit.protocols.postgres import wire as postgres
from replaykit.protocols.postgres.wire import Message
from replaykit.traffic.exchange import Flag
from replaykit.wire.message import Moment

MAX_ROW_BYTES = 64 << 10  # Of one reply.

_SYNC, _FLUSH, _READY, _ERROR = b"S", b"H", b"Z", b"E"
_COPY_IN = (b"d", b"c", b"f")
_UNRECORDED = (b"p", b"X")  # Passwords, and Terminate.
_SECRET_REPLIES = (b"R", b"K")  # Authentication, and the key that cancels queries.
_ROWS = (b"D", b"d")
# Each of these ends the answer to one Parse, Bind, Close, Describe or Execute.
_COMPLETIONS = (b"1", b"2", b"3", b"T", b"n", b"C", b"I", b"s")


class PostgresReader(RequestReplyReader[Message]):
    def __init__(self, flow: Flow) -> None:
        super().__init__(flow, "postgres", postgres.Splitter)
        self._batch: Turn | None = None
        self._batch_size = 0
        # No ReadyForQuery ends a batch that ends in Flush, so its answers are counted.
        self._answers_due: dict[Turn, int] = {}
        self._trimmed: Turn | None = None
        self._negotiating = False
        self._copy_wants_sync = False

    @staticmethod
    def opens(sent: bytes, answered: bytes, roles_known: bool) -> bool:
        return postgres.OPENING.match(sent) is not None

    @staticmethod
    def resumes(data: bytes, recent: bytes) -> bool:
        return postgres.looks_like_query(data)

    def feed(self, from_client: bool, data: bytes, now: Moment) -> None:
        if self._negotiating and not from_client:
            self._negotiating = False
            if data[:1] == b"S":
                self.flow.restart()
            elif data[:1] == b"G":
                self.flow.abandon(losses.ENCRYPTED)
                self.flow.losses.advise(losses.OTHER_ENCRYPTION)
        else:
            super().feed(from_client, data, now)

    def find_start(self, data: bytes) -> int | None:
        return 0 if postgres.looks_like_query(data) or postgres.OPENING.match(data) else None

    def _is_mid_message(self) -> bool:
        return self._batch is not None or super()._is_mid_message()

    def lose(self, from_client: bool, reason: str) -> None:
        if from_client:
            self._batch = None
        super().lose(from_client, reason)

    def finish(self) -> None:
        self._answers_due.pop(self.waiting[0], None)
        super().finish()

    def sent(self, message: Message) -> None:
        kind, wire = message.kind, message.encode()
        if not kind:
            self._opened(message, wire)
        elif kind in _COPY_IN or (kind == _SYNC and self._copy_wants_sync):
            self._copied(kind, wire)
        elif kind == b"Q":
            if self._batch:
                self._end_batch(self._batch, synced=False)
            self.ask(Turn(self.began, "query", bytearray(wire)))
        elif kind not in _UNRECORDED:
            self._batched(kind, wire)

    def _opened(self, message: Message, wire: bytes) -> None:
        if wire in (postgres.SSL_REQUEST, postgres.GSS_REQUEST):
            self._negotiating = True
        elif message.payload.startswith(postgres.CANCEL_CODE):
            self.flow.abandon(losses.CANCEL_REQUEST)
        else:
            self.ask(Turn(self.began, "startup", bytearray(wire)))

    def _copied(self, kind: bytes, wire: bytes) -> None:
        """The data of a COPY belongs to the query that asked for it."""
        self._copy_wants_sync = False
        if not self.waiting:
            return
        turn = self.waiting[-1]
        self._copy_wants_sync = (
            kind in (b"c", b"f") and turn.method == "extended" and turn not in self._answers_due
        )
        if kind != b"d" or len(turn.body) + len(wire) <= MAX_BODY:
            turn.body += wire
        elif not turn.flags & Flag.BODY_MISSING:
            turn.flags |= Flag.BODY_MISSING
            self.flow.losses.caveat(losses.BODY_NOT_KEPT)

    def _batched(self, kind: bytes, wire: bytes) -> None:
        if self._batch is None:
            self._batch, self._batch_size = Turn(self.began, "extended"), 0
        self._batch.body += wire
        if kind in (_SYNC, _FLUSH, b"F"):
            self._end_batch(self._batch, synced=kind != _FLUSH)
            return
        self._batch_size += 1
        if len(self._batch.body) > MAX_BODY:
            self._end_batch(self._batch, synced=False)

    def _end_batch(self, batch: Turn, synced: bool) -> None:
        self._batch = None
        if not synced and not self._batch_size:
            self.flow.emit("postgres", batch)
            return
        if not synced:
            self._answers_due[batch] = self._batch_size
        self.ask(batch)

    def received(self, message: Message, now: Moment) -> None:
        kind = message.kind
        if kind == _READY:
            # After an error the server skips every batch up to the next Sync.
            while self.waiting and self.waiting[0] in self._answers_due:
                self.finish()
        turn = self.waiting[0] if self.waiting else self._batch
        if turn is None or kind in _SECRET_REPLIES:
            return
        if kind not in _ROWS or len(turn.reply) <= MAX_ROW_BYTES:
            turn.answer(message.encode(), now)
        elif turn is not self._trimmed:
            self._trimmed = turn
            self.flow.losses.caveat(losses.REPLY_TOO_LARGE)
        if not self.waiting:
            self._batch_size -= kind in _COMPLETIONS
        elif self._is_answered(turn, kind):
            self.finish()

    def _is_answered(self, turn: Turn, kind: bytes) -> bool:
        if turn not in self._answers_due:
            return kind == _READY or (kind == _ERROR and turn.method == "startup")
        self._answers_due[turn] -= kind in _COMPLETIONS
        return kind == _ERROR or self._answers_due[turn] <= 0


READER = PostgresReader
