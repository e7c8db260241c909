"""Headers such as Accept and SOAPAction keep their grammar, and lose what is somebody's."""

from __future__ import annotations

import re
from collections.abc import Callable

from replaykit.detect.people import is_full_name, looks_like_person
from replaykit.detect.values import holds_vetoed
from replaykit.detect.word_lists import word_set
from replaykit.detect.words import is_technical
from replaykit.sanitize.decide.taint import Taint

_TOKEN = re.compile(
    r'(boundary="?[^";]+|bytes[= ][\d,*/ -]+|charset=[\w-]+|\w+Spec=\d{8}\b'
    r"|(?:application|text|image|multipart)/[\w.+*-]+"
    r"|\b[A-Za-z]+_\d{8}\.[A-Za-z]+\Z|(?<=/)(?:19|20)\d\d(?:[/-]\d\d){0,2}(?=/)"  # Dated APIs.
    r"|[\w.-]+/v?\d{1,8}(?:[._]\d{1,6}){0,4}\b(?![@-])|rv:[\d.]+)"
    r'|[^\s;,()/="]+'
)
_LONG_WORD = re.compile(r"[^\W\d_]{4,}|[^\x00-\u024f]+|\w+['’]s\b")
# An agent's comment may hold what its owner called the device, so only these words stay there.
_PLATFORMS = word_set("platforms")


def mask_standard_header(name: str, text: str, taint: Taint, replace: Callable[[str], str]) -> str:
    vetoed = holds_vetoed(text)
    is_agent = name.endswith("user-agent")

    def is_private(token: re.Match[str]) -> bool:
        word = token[0]
        if token[1]:
            return taint.holds_person(word)
        if (vetoed and holds_vetoed(word)) or taint.names_somebody(word):
            return True
        if not is_agent or word.lower() in _PLATFORMS:
            return "@" in word or (is_full_name(word) and name != "header.x-amz-target")
        if not token.start():  # The product's name.
            return looks_like_person(word.removesuffix("'s"))
        return not all(
            each.lower() in _PLATFORMS or (each.isalpha() and is_technical(each))
            for each in _LONG_WORD.findall(word)
        )

    return _TOKEN.sub(lambda token: replace(token[0]) if is_private(token) else token[0], text)
