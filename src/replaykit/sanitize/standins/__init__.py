"""A made-up value of the same form for each original, one-to-one across all fields.

`table` is the entry. It picks one of the `makers` by the value's kind, and a seed comes from
the key and the original, so that the same key gives the same stand-in. `memory` keeps two originals
from sharing one. `recognise` tells a stand-in from a real value, for `lint`.

- Names and text become other names and words, in the same script and case (`prose`).
- E-mail addresses are at example.com, .net or .org, or under .test. IP addresses are in
  198.18.0.0/15, 240.0.0.0/4 or 2001:db8::/32, and a network keeps its prefix length.
- Phone numbers are from ranges for fiction, so their country and length may change. Cards have a
  test prefix, and cards and IBANs have valid check digits.
- Recent `dates` move by one number of weeks, and `birth_dates` move separately.
- `tokens` keep their alphabet, and carry one of the `marks`.
- `integers` of up to 8 digits are permuted within their length, and zero stands for itself. Where a
  range is used up, a stand-in grows by a digit.

So `Kim_4711@mailbox.co` becomes an address of the same length under a reserved domain, and the same
one in every request that sends it.
"""
