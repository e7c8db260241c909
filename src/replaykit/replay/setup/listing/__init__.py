"""Finds the target's records through the workload's own reads.

A `shelf` holds the records of one kind, in one parent, as one account sees them. The `catalog` has
all the shelves, and fills each only as far as it is asked to, since every page costs a request.

- `reader` sends the requests, within set-up's budget, and `paging` finds each next page.
- `lists` turns pages into records. `entries` does it by the list's extractors. Where the workload
  has none, as after importing a log, `learning` works them out from the page's `outline`.
- `views` finds out which kinds differ between accounts.
- `files` fills shelves from the user's CSV files instead.

For example, asked for 25 products, the catalog first lists categories, since the list of products
needs one. It then reads three pages of ten, and stops.
"""
