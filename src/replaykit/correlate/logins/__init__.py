"""Credentials, and the login that gives them.

No credential is ever written. Each becomes an input, which the user or set-up supplies.

- `credentials` works on one request: it says which values authenticate the caller, and names the
  input for each.
- `flows` finds the requests with which some sessions logged in during the capture.
- `finder` works out which inputs such a login can give, and from which of its replies.
- `sessions` tells the sessions that began logged out from those that began logged in.

For example, 200 sessions send `Authorization: Bearer ...` from their first request, and three
first send `POST /login`, whose reply has `{"token": ...}`. One of those three becomes the
workload's login, which gives `<<input.token>>`. Set-up runs it once for each account.
"""
