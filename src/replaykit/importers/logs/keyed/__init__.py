"""Logs whose values have names: JSON entries, a table's columns and `key=value` pairs.

`tables`, `pages` and `pairs` turn each into a mapping. `names` says which fields a key may hold, by
its name alone. `plans` then chooses one key for each field, with an entry's values as evidence.
That is done once for each set of keys, and later entries only follow the plan.

For example, in `{"ts": "2025-03-01T12:00:01Z", "verb": "GET", "uri": "/cart", "status": 200}` no
known server's layout fits. By their names the keys may hold the time, the method, the target and
the status, and their values agree. The plan holds those four pairs of a key and a field.
"""
