"""The check digits of payment cards and bank accounts."""

from __future__ import annotations

_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")
_LETTER_NUMBERS = {ord("A") + index: str(10 + index) for index in range(26)}


def luhn_digit(digits: str) -> str:
    """The digit that makes `digits` a valid card number when appended."""
    raw = digits.encode()
    total = sum(raw[::-2].translate(_DOUBLED)) + sum(raw[-2::-2]) - ord("0") * len(raw)
    return str(-total % 10)


def iban_digits(country: str, account: str) -> str:
    """The two digits that stand between the country and the account."""
    return f"{98 - int((account + country).upper().translate(_LETTER_NUMBERS) + '00') % 97:02}"
