"""Turns capture files into one stream of exchanges, in time order and grouped into sessions.

1. `sources` lists the files, and recognises each one's format by its content. `streams` undoes any
   compression, and `rotation` joins the pieces of a rotated packet capture.
2. A reader yields `Exchange`s: `har/`, `logs/`, `pcap/` or `gor`. It reports all that it drops or
   guesses to the import's statistics.
3. `filters` leaves out what should not be replayed: static files, cache hits, third parties
   (`hosts`), the server's calls to itself (`own_calls`), and what the user's options exclude.
4. `ordering` sorts the rest by their start, on disk.
5. `sessions/` says which session and which person each one belongs to.

For example, `access.log.gz` is unpacked as it is read, and its lines show the combined format.
`GET /app.css` is counted as a `static_asset` and dropped. `GET /cart` goes on, in the session of
the requests that share its address and user agent.

Nothing here holds a whole file, and nothing is sanitized yet.
"""
