"""What the grammar cannot see in one entry: that each name which is used is defined, and in time.

`references` checks chains and templates, and `setup` the `logins` and `records` sections.

For example, `<<got.create_order.idd>>` is a well-formed reference, so the grammar accepts it. But
that step extracts only `id`, so `references` refuses it, and asks whether `id` was meant.
"""
