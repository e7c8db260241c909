"""SQL text: its tokens, what a statement's values are for, and how to write values back safely."""
