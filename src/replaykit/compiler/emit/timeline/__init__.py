"""A large capture as one step for each endpoint, and a row for each request.

`builder` sorts requests into steps. `columns` finds which of a step's values vary, and those
become its slots. `cells` encodes one such value, and `kept` notes what later rows need of a reply.
`row_store` holds the rows until the slots are known, and `rows` formats them.
"""
