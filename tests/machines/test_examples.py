"""The microwave, the bank and the shop, each through the sequences that define it."""

import pytest

DAY_S = 86_400


def test_microwave(site):
    site.add("microwave").advance(0)
    assert (
        site.send("microwave/1", "ButtonPressed", "DoorOpened", "ButtonPressed").task == "Cooking Interrupted"
    )
    assert site.runner.get("microwave/1").due is None

    site.send("microwave/2", "ButtonPressed")
    for seconds, state in (29, "Cooking"), (1, "Cooking Complete"):
        site.advance(seconds)
        site.runner.tick()
        assert site.standing("microwave/2")[0] == state
    assert site.send("microwave/2", "DoorOpened", "ButtonPressed").task == "Door Open"


def test_a_microwave_whose_timer_is_cancelled_stays_cooking(probe):
    probe.add("microwave").send("microwave/1", "ButtonPressed")
    probe.send("probe/1", "Do", cancel={"to": "microwave/1", "sender": "microwave/1"})
    probe.advance(60)
    probe.runner.tick()
    assert probe.standing("microwave/1")[0] == "Cooking"


def test_an_interrupted_timer_does_not_cut_the_next_dish_short(site):
    site.add("microwave").send("microwave/1", "ButtonPressed", "DoorOpened", "DoorClosed")
    site.advance(20)
    site.send("microwave/1", "ButtonPressed")
    site.advance(20)
    site.runner.tick()
    assert site.standing("microwave/1")[0] == "Cooking"


def test_accounts(site):
    site.add("bank")
    for account in "abc":
        site.send(f"account/{account}", "Create")
    site.send("account/a", "Deposit", amount=70)
    site.send("account/a", "Transfer", amount=25, to="new")
    site.send("account/b", "Transfer", amount=5, to="a")
    site.send("account/c", "Withdrawal", amount=8)
    assert [site.standing(f"account/{key}") for key in ("a", "new", "b", "c")] == [
        ("Changed", {"balance": 45}),
        ("Changed", {"balance": 25}),
        ("Created", {"balance": 0}),
        ("Changed", {"balance": -8}),
    ]


@pytest.mark.parametrize(
    ("sequence", "state"),
    [
        ("Create Checkout", "Empty"),
        ("Create Change Checkout Payment day", "Paid"),
        ("Create Change day Change", "TimedOut"),
        ("Create Change Checkout day Payment", "TimedOut"),
    ],
)
def test_basket(site, sequence, state):
    site.add("shop")
    for name in sequence.split():
        if name == "day":
            site.advance(DAY_S)
        else:
            site.send("basket/ada", name, listing="main-1", quantity=2)
    site.runner.tick()
    assert site.standing("basket/ada")[0] == state
    orders = [order.variables["items"] for order in site.runner.list("order", with_variables=True)]
    assert orders == ([{"main-1": 2}] if state == "Paid" else [])


def test_a_basket_that_is_emptied_clears_itself(site):
    site.add("shop").send("basket/ada", "Change", listing="main-1", quantity=2)
    basket = site.send("basket/ada", "Change", listing="main-1", quantity=-2)
    assert (basket.task, basket.variables, basket.due) == ("Empty", {"items": {}}, None)


def test_a_listing_follows_its_catalogue_and_its_product(site):
    site.add("shop").send("product/1", "Create", name="Teapot")
    site.send("catalogue/main", "Change", product="1", quantity=4, price=1900)
    site.send("catalogue/main", "Change", product="1", quantity=6, price=2500)
    site.send("product/1", "ChangeDetails", name="Iron teapot")
    listing = {"name": "Iron teapot", "catalogue": "main", "product": "1", "price": 1900, "quantity": 10}
    assert site.standing("listing/main-1") == ("ChangedProductDetails", listing)
    site.send("listing/main-1", "ChangeQuantity", quantity=1)
    assert site.standing("listing/main-1") == ("ChangedProductDetails", listing)


def test_a_listing_needs_its_product_and_then_serves_an_order(site):
    site.add("shop")
    assert site.send("catalogue/main", "Change", product="1", quantity=4, price=1900).status == "waiting"
    assert "there is no product/1" in site.runner.get("listing/main-1").error["message"]
    site.send("product/1", "Create", name="Teapot")
    assert site.runner.resume("listing/main-1").variables["quantity"] == 4

    site.send("basket/ada", "Change", "Checkout", "Payment", listing="main-1", quantity=3)
    assert site.send("order/ada", "Dispatch", "Cancel", "Deliver").task == "Delivered"
    assert site.runner.get("listing/main-1").variables["quantity"] == 1
