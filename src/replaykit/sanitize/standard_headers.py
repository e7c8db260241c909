"""Headers such as Accept and User-Agent keep their grammar, and lose what is foreign to it."""

from __future__ import annotations

import re
from collections.abc import Callable

from replaykit.detect.values import holds_vetoed
from replaykit.detect.words import is_vocabulary

_TOKEN = re.compile(
    r'(boundary="?[^";]+|bytes=[\d, -]+|charset=[\w-]+'
    r"|(?:application|text|image|multipart)/[\w.+*-]+"
    r"|[\w.-]+/v?\d{1,8}(?:[._]\d{1,6}){0,4}\b(?![@-])|rv:[\d.]+)"
    r'|[^\s;,()/="]+'
)
_LONG_WORD = re.compile(r"[^\W\d_]{4,}")
_KNOWN_WORDS = frozenset(
    """khtml gecko linux ubuntu fedora debian macintosh intel iphone ipad android chromium chrome
    google microsoft edge opera brave safari firefox msie trident cros aarch darwin pixel nexus
    samsung googlebot bingbot headlesschrome macos xmlhttprequest zstd sdch cors iframe
    permessage chttp""".split()
)


def mask_standard_header(name: str, text: str, replace: Callable[[str], str]) -> str:
    vetoed = holds_vetoed(text)
    names_headers = name == "header.access-control-request-headers"

    def mask(token: re.Match[str]) -> str:
        if token[1] or names_headers:
            return token[0]
        foreign = any(
            word.lower() not in _KNOWN_WORDS and not is_vocabulary(word)
            for word in _LONG_WORD.findall(token[0])
        )
        return replace(token[0]) if foreign or (vetoed and holds_vetoed(token[0])) else token[0]

    return _TOKEN.sub(mask, text)
