"""SQL text: its tokens, what a statement's values are for, and how to write values back safely.

At import, `tokens.py` splits `SELECT * FROM users WHERE email = 'kim@x.example' LIMIT 10`.
`statement.py` finds two literals in it: a text for the column `email`, which is data, and `10`,
which is code and so is kept. At replay, `rendering.py` quotes each value for the place it is in.
"""
