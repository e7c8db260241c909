"""The charset that a Content-Type names, read by the rules that browsers follow."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Final

import webencodings

_PARAMETER: Final = re.compile(r'charset="?([\w-]+)"?', re.IGNORECASE)


@lru_cache(maxsize=256)
def charset_of(content_type: str) -> str:
    """A name that webencodings knows. It is utf-8 if the type names none, or an unknown one."""
    named = _PARAMETER.search(content_type)
    encoding = named and webencodings.lookup(named[1])
    return str(encoding.name) if encoding else "utf-8"


def labelled_utf8(content_type: str) -> str:
    return _PARAMETER.sub("charset=utf-8", content_type)
