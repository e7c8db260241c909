"""Records: the things that existed before the capture, and that the target has to supply.

A marketplace's capture holds `GET /products/blue-kettle`, `GET /products/17/stock` and
`POST /cart {"product_id": 17}`. No staging has that slug or that id. What the workload needs to
say is "product 0", and how to list the target's products.

Here "product" is a *kind*, and "product 0" is a *record*. The slug and the id are the kind's two
*keys*, and each request field that takes one is a *use* of it. Each module takes one step:

1. `evidence` counts where sessions had met a value before they sent it, against chance.
2. `keys` finds the fields that name records, and joins those that take the same values. The id in
   the path and the one in the body are one key, and the slug is another.
3. `compounds` finds paths that name one record by two values. `nesting` finds keys that lie inside
   another, as an issue's number lies inside its project.
4. `aliases` finds keys that name the same record: a reply shows both in one item, or sessions
   always send one after the other. Such keys make one kind.
5. `numbering` gives every record its number. `lifecycle` finds those that the capture itself
   created or used up.
6. `searches` treats search terms and filters as kinds too, since they also have to find something.
7. `listings` chooses the reads from which set-up will learn the target's records.
8. `owners` finds the records of a shared kind that a person also owns, as a seller does products.

`inference` runs them in that order. All of it works on hashes of values, in a `CaptureTable`.
Thresholds are a little short of 100% throughout, because real traffic has typos and scanners in it.
"""
