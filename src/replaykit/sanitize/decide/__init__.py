"""Which values may stay: first `observations` of the whole capture, then `keep_rules`.

Observing fills three stores. `survey` counts the people who send each value of each field; headers
and cookies count across routes. `taint` has the people and what they named, from private fields and
from `replies`. `app_words` has the words of scripts, forms and schemas. `contents` guesses what a
field holds from its name, and `Observations.finalize` corrects the guess by the field's values.

`KeepRules.reason_to_keep` then asks, in this order:

1. Do the `vetoes` rule the value out, by its field or its form?
2. Does a crowd send it? Then it stays, unless it names a person.
3. Does its form suit its field? `forms` answers for a value, `keys` for a key and `segments` for a
   word of a path. `key_suffixes` finds the app's words in a store's keys, and `standard_headers`
   keeps the grammar of headers such as User-Agent.

Where a crowd uses an unknown field, a rare value there is probably its sender's own. It then needs
more: a form that only programs write, or three senders in a field of few values. A record id stays
in all its fields or in none, so that requests still agree on it.

For example, `status=overdue` from one person stays, because `status` holds options. If the same
field also got `feeling low`, it takes typed text, and `overdue` needs the app to vouch for it.
"""
