"""A large capture as one step for each endpoint, and a row for each request.

`builder` sorts requests into steps. `columns` finds which of a step's values vary, and those
become its slots. `cells` encodes one such value, and `kept` notes what later rows need of a reply.
`row_store` holds the rows until the slots are known, and `rows` formats them.

For example, 900 requests for `/search?lang=en&q=...` become one step. `lang` is the same in all of
them, so the step has `en`. `q` varies, so the step has `<<row.q>>`, and each row has a cell for it.
"""
