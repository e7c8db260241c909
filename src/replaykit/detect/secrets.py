"""Secrets that announce themselves: providers' key prefixes, private keys, passwords in URLs."""

from __future__ import annotations

import re

_KEY = "[A-Za-z0-9_-]"
_PROVIDER_KEYS = (
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    rf"AIza{_KEY}{{35}}",
    rf"ya29\.{_KEY}{{30}}",
    r"gh[pousr]_[A-Za-z0-9]{30}",
    rf"(?:github_pat_|glpat-|whsec_|shpat_|dop_v1_|pypi-AgE|sk-ant-|sk-proj-|GOCSPX-){_KEY}{{20}}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16}",
    r"(?:npm_|hf_|sk-)[A-Za-z0-9]{32}",
    r"xox[abeprs]-[A-Za-z0-9-]{10}",
    rf"SG\.{_KEY}{{22}}\.{_KEY}{{43}}",
    r"hooks\.slack\.com/services/T",
)
_PATTERNS = {
    "an API key": re.compile(rf"(?<![A-Za-z0-9_+-])(?:{'|'.join(_PROVIDER_KEYS)})"),
    "a private key": re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY"),
    "a password in a URL": re.compile(r"://[^\s/:@]{0,64}:[^\s/@{<]{1,128}@"),
}


def known_secret(text: str) -> str | None:
    """What kind of secret the text holds, as a phrase."""
    return next((what for what, pattern in _PATTERNS.items() if pattern.search(text)), None)
