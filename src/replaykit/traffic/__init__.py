"""The types that every stage shares.

- `Exchange` is one request or client message with its reply. Every importer yields these, whatever
  the file's format, so nothing after the importers knows about HAR, logs or packets.
- `Rows` is a batch of exchanges as columns. A large log travels in this form.
- `ImportStats` counts what an import kept, left out and guessed. Nothing is dropped uncounted.
- `CaptureProfile` is the capture's traffic in numbers, which a replay's are compared with.

For example, the log line `10.0.0.7 - - [...] "GET /cart HTTP/1.1" 200 512` becomes an `Exchange`
with `client="10.0.0.7"`, `target="/cart"`, `status=200`, `reply_size=512` and the flag `FROM_LOG`,
which tells later stages that its headers and its reply are unknown rather than empty.
"""
