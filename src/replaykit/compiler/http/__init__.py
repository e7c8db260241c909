"""HTTP requests as steps.

`compiler.py` splits a request into path segments, query pairs, headers, cookies and a body, and
puts the rewritten parts together again. The other modules each decide one side of the step.

For `POST /api/orders` with a JSON body, answered with 201: `body.py` writes the body as members,
`expect.py` and `success.py` turn the reply into `expect: {status: 201}` and any marks of success,
and `names.py` calls the step `create_order`. `headers.py` then moves the headers that steps share
to their service, and `browser.py` leaves out those that a browser implies.
"""
