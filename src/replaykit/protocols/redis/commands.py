"""What each argument of a Redis command is: a word of the protocol, a key, or data."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Final

from replaykit.fields.node import is_identifier

COMMAND_NAME: Final = r"[A-Za-z][A-Za-z0-9_.-]{0,63}"
KEY, FIELD, SCRIPT, VALUE = "key", "field", "script", "value"

# Each letter is one argument: k a key or a channel, v a value, m a member, f a field (which names
# the value after it), s a score, n a count, an index or a TTL, w a word of the protocol,
# x a script, h a script's name or hash, i a stream entry's id, t a moment, g a group or a consumer,
# X a longitude, Y a latitude.
# What follows `*` repeats, `#` is a count and that many keys, and `o` is options: where it
# stands, each word that _OPTIONS or _OWN_OPTIONS lists is taken with its own arguments.
# `command|subcommand` goes before `command`.
_LAYOUTS: Final = {
    "*k": "get del unlink exists mget touch watch type ttl pttl persist strlen incr decr getdel "
    "hgetall hkeys hvals hlen llen smembers scard sinter sunion sdiff sinterstore sunionstore "
    "sdiffstore zcard xlen pfcount pfmerge rename renamenx rpoplpush dump keys expiretime "
    "pexpiretime "
    "subscribe psubscribe ssubscribe unsubscribe punsubscribe sunsubscribe blpop brpop bzpopmin "
    "bzpopmax brpoplpush",
    "kvo": "set setnx getset append publish spublish lpos",
    "*kv": "mset msetnx",
    "knv": "setex psetex setrange lset lrem",
    "kno": "expire pexpire hscan sscan zscan hrandfield zrandmember",
    "knno": "bitcount",
    "knnno": "bitpos",
    "kto": "expireat pexpireat",
    "ko": "getex sort sort_ro bitfield bitfield_ro xtrim geosearch",
    "k*n": "incrby decrby incrbyfloat getrange lrange ltrim lindex lpop rpop spop srandmember "
    "zpopmin zpopmax zremrangebyrank move substr",
    "k*v": "lpush rpush lpushx rpushx",
    "kwvv": "linsert",
    "kkwwn": "lmove blmove",
    "k*m": "sadd srem sismember smismember zrem zscore zmscore pfadd geopos geohash getbit",
    "kmn": "setbit",
    "kmo": "zrank zrevrank",
    "kkm": "smove",
    "kko": "copy geosearchstore lcs",
    "kksso": "zrangestore",
    "k*fv": "hset hmset hsetnx",
    "k*f": "hget hmget hdel hexists hstrlen",
    "kwn*f": "httl hpttl hexpiretime hpexpiretime hpersist hgetdel",
    "known*f": "hexpire hpexpire",
    "ktown*f": "hexpireat hpexpireat",
    "kown*f": "hgetex",
    "kown*fv": "hsetex",
    "kfn": "hincrby hincrbyfloat",
    "ko*sm": "zadd",
    "knm": "zincrby",
    "ko*XYm": "geoadd",
    "kXYno": "georadius georadius_ro",
    "kmno": "georadiusbymember georadiusbymember_ro",
    "kmmo": "geodist",
    "ksso": "zrange zrevrange zrangebyscore zrevrangebyscore zcount zremrangebyscore "
    "zrangebylex zrevrangebylex zlexcount zremrangebylex",
    "k#o": "zunionstore zinterstore zdiffstore",
    "#o": "zunion zinter zdiff sintercard zintercard lmpop zmpop",
    "n#o": "blmpop bzmpop",
    "no": "scan select hello",
    "x#*v": "eval eval_ro",
    "h#*v": "evalsha evalsha_ro fcall fcall_ro",
    "koi*fv": "xadd",
    "kiio": "xrange xrevrange",
    "kg*i": "xack",
    "k*i": "xdel",
    "kio": "xsetid",
    "kggnio": "xclaim xautoclaim",
    "kgoiing": "xpending",
    "o": "xread xreadgroup flushall flushdb lolwut",
    "wkgio": "xgroup",
    "wk*g": "xinfo xgroup|createconsumer xgroup|delconsumer",
    "wko": "memory xinfo|stream",
    "w*k": "object pubsub",
    "*v": "echo ping",
    "wk*k": "bitop",
    "*w": "info config command latency slowlog cluster function bgsave",
    "wo": "client",
    "wnw": "client|unblock",
    "*n": "wait waitaof swapdb",
    "w*h": "script",
    "wox": "script|load function|load",
    "kwvo": "json.set",
    "k*w": "json.get json.del",
}
_LAYOUT: Final = {name: layout for layout, names in _LAYOUTS.items() for name in names.split()}
# Each option's word, with the letters of its arguments.
_OPTIONS: Final = {
    **dict.fromkeys(
        """nx xx gt lt ch incr get keepttl persist withscores withscore rev byscore bylex asc desc
        alpha left right min max async sync replace noack nomkstream mkstream novalues on off yes
        no optin optout bcast noloop sum ~ = m km mi ft withdist withcoord withhash any
        withvalues justid""".split(),
        "",
    ),
    **dict.fromkeys("ex px count block rank db maxlen aggregate".split(), "n"),
    **dict.fromkeys(("match", "by", "store", "prefix"), "k"),
    "exat": "t",
    "pxat": "t",
    "limit": "nn",
    "group": "gg",
    "type": "w",
    "minid": "i",
    "fromlonlat": "XY",
    "frommember": "m",
    "byradius": "n",
    "bybox": "nn",
    "lib-name": "w",
    "lib-ver": "w",
    "setname": "v",
    "streams": "",
}
# In any other command these words would be data, or take other arguments.
_OWN_OPTIONS: Final = {
    name: options
    for names, options in {
        "bitfield bitfield_ro": {"get": "wm", "set": "wmn", "incrby": "wmn", "overflow": "w"},
        "bitcount bitpos": {"bit": "", "byte": ""},
        "client": {"id": "n", "redirect": "n"},
        "georadius georadiusbymember": {"storedist": "k"},
        "geosearchstore": {"storedist": ""},
        "hsetex": {"fnx": "", "fxx": ""},
        "lcs": {"len": "", "idx": "", "minmatchlen": "n", "withmatchlen": ""},
        "lolwut": {"version": "n"},
        "memory": {"samples": "n"},
        "xadd xtrim sintercard zintercard": {"limit": "n"},
        "xclaim": {"idle": "n", "time": "t", "retrycount": "n", "force": "", "lastid": "i"},
        "xgroup": {"entriesread": "n"},
        "xinfo": {"full": ""},
        "xpending": {"idle": "n"},
        "xsetid": {"entriesadded": "n", "maxdeletedid": "i"},
    }.items()
    for name in names.split()
}
_NAMES: Final = {"k": KEY, "m": "member_id", "s": "score", "x": SCRIPT, "t": "expires_at"}
_NAMES.update(i="entry_id", g="group", v=VALUE, f=FIELD, X="longitude", Y="latitude")
_BLOCKING: Final = frozenset("blpop brpop bzpopmin bzpopmax brpoplpush".split())
_COUNT: Final = re.compile(r"[-+(]?(?:\d{1,9}(?:\.\d{1,17})?|inf)|~|=|(?i:sum|min|max)")
_WORD: Final = re.compile(r"[A-Za-z$.*][\w$.*()\[\];-]{0,63}|v?\d{1,3}(?:\.\d{1,3}){0,3}")
# For some letters: the arguments that are kept as the protocol's own. Others are values.
_FIXED: Final = {
    "n": _COUNT,
    "w": _WORD,
    "h": re.compile(r"[0-9a-fA-F]{40}|[A-Za-z_]\w{0,63}"),
    "s": re.compile(r"\(?[-+]?(?:\d{1,3}|inf)|[-+]"),
    "i": re.compile(r"[-+*$>]|0(?:-0)?"),
}


def argument_names(words: Sequence[str]) -> list[str | None]:
    """For each word, None if it belongs to the protocol, else the name that its value goes by."""
    command = words[0].lower()
    if command == "auth":
        return [None, *["username"] * (len(words) - 2), "password"][: len(words)]
    names: list[str | None] = [None]
    field = VALUE
    for letter, word in zip(_letters(command, words), words[1:], strict=False):
        if letter == "o" or (letter in _FIXED and _FIXED[letter].fullmatch(word)):
            names.append(None)
        else:
            names.append(field if letter == "v" else _NAMES.get(letter, VALUE))
        if letter == "f":
            field = word if is_identifier(word) else VALUE
    names += [VALUE] * (len(words) - len(names))
    if command in _BLOCKING and _COUNT.fullmatch(words[-1]):
        names[-1] = None
    return names


def is_known(command: str) -> bool:
    return command.lower() in _LAYOUT


def _letters(command: str, words: Sequence[str]) -> Iterator[str]:
    """A letter for each argument in turn; `o` stands for an option's own word."""
    layout = _LAYOUT.get("|".join(words[:2]).lower()) or _LAYOUT.get(command, "ko")
    head, _, repeated = layout.partition("*")
    at = 1
    for position, letter in enumerate(head):
        if letter == "o":
            run = _options(words, at, to_the_end=position == len(head) - 1 and not repeated)
        elif letter == "#":
            count = words[at] if at < len(words) else ""
            run = "n" + "k" * min(int(count), len(words)) if _is_count(count) else "v"
        else:
            run = letter
        yield from run
        at += len(run)
    while repeated:
        yield from repeated


def _is_count(word: str) -> bool:
    return word.isascii() and word.isdigit() and len(word) < 8


def _options(words: Sequence[str], start: int, to_the_end: bool) -> str:
    run, own = "", _OWN_OPTIONS.get(words[0].lower(), {})
    while (at := start + len(run)) < len(words):
        word = words[at].lower()
        if word == "streams":
            half = (len(words) - at) // 2
            return run + "o" + "k" * half + "i" * half
        if word in own:
            run += "o" + own[word]
        elif word == "weights":
            run += "o" + "n" * len([*takewhile(_COUNT.fullmatch, words[at + 1 :])])
        elif word in _OPTIONS:
            is_approximate = word in ("maxlen", "minid") and words[at + 1 : at + 2] in (
                ["~"],
                ["="],
            )
            run += "o" + "o" * is_approximate + _OPTIONS[word]
        elif to_the_end:
            run += "i" if words[0].lower() == "xclaim" else "v"
        else:
            break
    return run
