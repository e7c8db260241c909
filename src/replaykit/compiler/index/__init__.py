"""The first stage of an import: reading a capture, and counting what it holds.

The capture is too large for memory, so it is stored in batches and read several times:

1. `capture.py` filters and sorts it. `services.py` merges hosts that are one service, and
   `polling/` folds repeated polls into one request. The HARs of `--example` (`examples.py`) go in
   front.
2. `Capture.group` gives each request its session, and shows its path to `routes.py`. That module
   and `key_words.py` then decide which segments are the app's words and which are values.
3. `counting/` gives each request its shape (`shapes.py`), and counts who sends each value.
4. `counting/` reads the replies, and notes where they hold values that some request sent.

Take `GET /orders/8142?expand=items`. Its route is `GET /orders/*`, since the last segment is no
word. One person sends `8142`, so it will not be kept. Two hundred send `items`, so it may be. The
reply to `POST /orders` holds 8142 at `$.id`, which the `CaptureTable` notes for inference.

`batch.py` is what each reading yields. For a log it offers columns in place of requests: `parts.py`
splits all of a batch's URLs and headers at once, and `part_columns.py` sorts the parts by place.
"""
