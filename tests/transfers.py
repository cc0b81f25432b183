"""Random transfers among the bank example's accounts, with the balances that they must lead to."""

import json

OPENING = 1_000


def open_accounts(site, count):
    site.runner.signals([signal("Deposit", n, amount=OPENING) for n in range(count)])


def signal(name, account, **data):
    return {"name": name, "to": f"account/{account}", "data": data}


def random_transfers(chance, accounts, count):
    return [
        signal("Transfer", chance.randrange(accounts), amount=chance.randint(1, 9), to=str(to))
        for to in chance.choices(range(accounts), k=count)
    ]


def as_lines(signals):
    return "".join(f"{json.dumps(each)}\n" for each in signals)


def expected_accounts(accounts, transfers):
    balances = dict.fromkeys(map(str, range(accounts)), OPENING)
    for transfer in transfers:
        balances[transfer["to"].removeprefix("account/")] -= transfer["data"]["amount"]
        balances[transfer["data"]["to"]] += transfer["data"]["amount"]
    return {key: ("waiting", balance) for key, balance in balances.items()}


def stored_accounts(site):
    accounts = site.runner.list("account", limit=0, with_variables=True)
    return {account.key: (account.status, account.variables["balance"]) for account in accounts}
