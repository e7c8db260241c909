"""A small stateful shop with faults that can be switched on, and the tour of `replaykit demo`.

The shop is strict where real apps are: a CSRF token works once, an idempotency key and a receipt's
address must be new, and ids differ in every instance. A replay that works on it has really been
correlated. Its faults give `experiment` and `diagnose` causes whose truth is known.

`shop` serves `routes` over a `store`, which `seeding` fills and `faults` slows. `process` runs it
as a child. `shopper` (one customer) and `crowd` (a sale) use it through a `browser` that writes a
HAR file, and `tour` puts the crowd's capture through the commands that a user would type.

For example, this captures one purchase from a shop whose checkout is slow:

    with running_shop("slow_checkout") as shop:
        record_purchase(shop, Path("shop.har"))
"""
