"""`import --update`: a three-way merge of a new import into a workload that people have edited.

The three sides are the `base` (what import last wrote), `ours` (the file as it is) and `theirs`
(the new import). They are compared as plain documents, so the look of the YAML plays no part.

1. `symbols` makes each name explicit, so that a definition and its uses can be renamed together.
2. `fingerprints` turns values into short digests, with and without their stand-ins (`masks`). The
   `base` file holds only those, so an update needs neither the old capture nor its key.
3. `matching` finds which chain, step and value of one side is which of another. The base and the
   new import then take the file's names.
4. `values` and `steps` merge them, `rows` renames a timeline's rows, and `update` edits the text.

Before all that, `layout` tells the new import where the last one wrote shared headers, so that they
do not move. `losses` lists the edits that `--force` would discard.

For example, the user has renamed `create_order` to `buy`, and has changed its quantity:

    base      create_order   {to: Ann Reed, quantity: 1}
    ours      buy            {to: Ann Reed, quantity: 10}
    theirs    create_order   {to: Bob Lind, quantity: 1, gift: true}
    result    buy            {to: Ann Reed, quantity: 10, gift: true}

The three steps match by their route and fields. `to` is a stand-in in both imports, so its masked
fingerprint has not changed. Only ours changed `quantity`, and only theirs has `gift`. Had theirs
said `quantity: 3`, the 10 would stay, under a `# CONFLICT` comment.
"""
