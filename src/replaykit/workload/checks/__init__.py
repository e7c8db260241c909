"""What the grammar cannot see in one entry: that each name which is used is defined, and in time.

`references` checks chains and templates, and `setup` the `logins` and `records` sections.
"""
