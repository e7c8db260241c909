"""Experiments that vary how requests overlap, and hold everything else still.

An experiment has *arms*. Each sends the same number of requests at the same rate, and they differ
in one thing: how many are released at once, whether they name the same record, or whether another
step runs beside them. A *trial* is one arm, run once. The arms take turns, so noise falls on all.

A *ladder* is the experiment whose arms double the overlap: 1, 2, 4 and so on. Each is a *rung*.

    operations, keys  which steps can be studied, and where a step names its record
    survey            chooses a step when the user has not
    supply, records   sessions that are ready to send it, and the records that they ask for
    design            the arms
    trial, run        one trial, and the rounds of trials
    conclusion        the finding, by `statistics.repeats`; `shapes` reads a ladder of overlaps

For example, a hot-key experiment on `reserve` releases eight requests at once. For eight different
products they take 12 ms, and for one product 55 ms, in every round. The finding is contention.
Further arms confirm it if the cost rises with the overlap, and only on the shared product.
"""
