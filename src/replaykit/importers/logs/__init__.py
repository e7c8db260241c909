"""Access logs, in whatever format and however they were exported.

Every format is reduced to the same named fields (`record`), and `rows` builds the exchange from
those. So a new format only has to name its fields.

1. `reader` streams the file, and `layout` decides whether it is lines, a table or a JSON document.
2. `lines` takes off what was put around a line (`wrappers`), until it finds a format that it knows:
   - fixed columns: `common`, `proxies`, `w3c`, or the user's own (`format_strings`);
   - values under names: `json_logs`, which asks `keyed/` what the names mean;
   - failing those, `guess` looks for a time and a request line.
3. `rows` checks the fields, and works out when the request began. If the clock has only whole
   seconds, `spreading` spaces the requests out within each second.

`common_blocks` is a faster way to the same rows, for whole blocks of ordinary combined lines.

For example, `kubectl logs --timestamps` gives:

    2025-03-01T12:00:01Z 192.0.2.7 - - [01/Mar/2025:12:00:01 +0000] "GET /cart HTTP/1.1" 200 512

`wrappers` takes off the first time, and `common` names the client, the time, the request line, the
status and the size. The row is a GET of `/cart`, with a flag that says it came from a log.
"""
