"""Values that the client made itself: new names and ids, times and digests.

Sent again as captured, a new name collides with the last iteration's, and a time is stale.

- `recognise` judges each request by itself: does it create something, and which value names that?
- `naming` finds the names that only the session's later requests give away.
- `references` replaces such a value with a placeholder, everywhere that the session sends it.
- `derived` finds times, and values that are a hash or another spelling of a known one.

The first two run in the index stage (see `RequestIndex`), and the others as requests are rewritten.

For example, `POST /albums {"title": "Road trip"}` is answered with 201. The title becomes
`<<gen.title>>`, here and in the later `GET /albums?title=Road+trip`.
"""
