"""One order through the Python API: python one_order.py STATE_DIR."""

import os
import sys

import liteproc

order = {
    "orderId": "order-0",
    "orderStatus": "NEW",
    "orderItems": [{"id": i, "name": f"item-{i}", "quantity": i, "price": 9.5 * i} for i in (1, 2, 3)],
    "shippingAddress": "1 Dock Road, Leeds",
    "deliveryAddress": "22 High Street, York",
}

with liteproc.Runner(path=[os.path.dirname(__file__)], state_dir=sys.argv[1]) as runner:
    assert runner.run("orderProcess", order).variables["orderStatus"] == "COMPLETED"
