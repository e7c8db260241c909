"""NAME.rules.yaml: an ordinary policy, to which each trial adds its repairs."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Final, TypedDict

from replaykit.errors import InputError
from replaykit.files import read_text
from replaykit.sanitize.policy import load_privacy_policy
from replaykit.workload.syntax.dump import dump_document

_NEW_FILE: Final = """\
# The repairs of `replaykit import --try`. Each import into this workload applies them.
replaykit_privacy: 1
rules:
"""
# The line that opens the list, and the indentation of its first item.
_OPENING: Final = re.compile(r"^rules:[ \t]*(?:#.*)?\n(?=(?:[ \t]*(?:#.*)?\n)*( *)-|\s*\Z)", re.M)


# A rule as a policy file spells it. A class could not have the key `from`.
WrittenRule = TypedDict(
    "WrittenRule",
    {
        "field": str,
        "route": str,
        "value": str,
        "action": str,
        "from": str,
        "capture": Mapping[str, object],
        "why": str,
    },
    total=False,
)


class RulesFile:
    """Whatever the file already holds keeps its text, comments and all."""

    def __init__(self, path: Path) -> None:
        self.exists = path.is_file()
        has_rules = self.exists and load_privacy_policy(path).rules
        self._text = read_text(path, "policy").replace("\r\n", "\n") if has_rules else _NEW_FILE
        if not (opening := _OPENING.search(self._text)):
            fix = 'write "rules:" on a line of its own, and each rule after a dash; or delete it'
            raise InputError("a trial cannot add to this file of rules", str(path), fix)
        self._at, self._indent = opening.end(), "  " if opening[1] is None else opening[1]

    def with_rules(self, rules: Sequence[WrittenRule]) -> str:
        """The file's text. The new rules come first, since the first rule that matches applies."""
        if not rules:
            return self._text if self._text != _NEW_FILE else _NEW_FILE.rstrip() + " []\n"
        listed = dump_document({"rules": list(rules)}).partition("rules:\n")[2]
        added = textwrap.indent(textwrap.dedent(listed), self._indent)
        return self._text[: self._at] + added + self._text[self._at :]
