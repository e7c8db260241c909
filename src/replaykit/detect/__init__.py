"""What a value or a field's name looks like. Nothing here knows a capture, or decides what stays.

For a value, `values` gives its kind by its form, with help from `times`, `addresses`, `checksums`
and `secrets`. `spans` finds such values inside a longer text. `constants` knows the forms that only
programs write. For a field, `names` gives a role by its name, and `people` says whether a name or a
value is about a person. `inner` walks down to the values, and `logins` finds credentials.
`usual_ids` finds the numbers, digests and UUIDs in a whole column of a log.

`words` tells ordinary words from names and made-up strings, by the dictionaries of `lexicon`. A
dictionary can only raise doubt, since people write in dictionary words too. The project's own lists
are in `data/`, and `word_lists` reads them.

Take `billingAddress[firstname]=Kim`. The name splits into billing, address, first and name. The
longest known phrase at its end is `first name`, so the role is PERSONAL. The value's kind is WORDS,
and it looks like a person. What follows from that is for `sanitize` and `correlate` to say.

`quoting` is the part of the sanitizer's gate that the layers below it may ask.
"""
