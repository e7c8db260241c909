"""The demo shop for tests.

with running_shop("slow_checkout") as shop:
    replaykit("replay", CHECKOUT, "--target", shop.url, *shop.options)
    assert shop.state()["orders"] == 1
    shop.switch_faults()
"""

from pathlib import Path

from replaykit.demo.process import running_shop
from replaykit.demo.shopper import record_purchase

__all__ = ["CHECKOUT", "PRODUCT", "record_purchase", "running_shop"]

CHECKOUT = Path(__file__).with_name("shop_checkout.yaml")  # signs in and places one order
PRODUCT = Path(__file__).with_name("shop_product.yaml")  # one GET, no inputs
