"""A caller's own records say that it waits. To its user, it is as busy as the runs below it."""

from collections import defaultdict

from liteproc.events import Called, Returned, Status
from liteproc.stores.contract import Query, Store


def busy_callers(store: Store) -> dict[str, Status]:
    """Each run with work under way below it: "running", or "interrupted" if nobody is doing that work."""
    below = _work_below(store)
    owned = store.owned(set(below).union(*below.values())) if below else set()
    found: dict[str, Status] = {
        caller: "running" for caller, ids in below.items() if caller in owned or ids & owned
    }
    if ownerless := below.keys() - found.keys():
        later = _work_below(store)  # The work may have come to a rest just before we asked for its owner.
        found |= {caller: "interrupted" for caller in ownerless if later.get(caller) == below[caller]}
    return found


def _work_below(store: Store) -> dict[str, set[str]]:
    """By caller, the runs at any depth that are marked as running, or whose call or result is in the mail."""
    links = [(head.parent, head.id) for head in store.find(Query(statuses=("running",))) if head.parent]
    for mail in store.pending():
        if isinstance(mail.event, Called):
            links.append((mail.event.caller.run, mail.to))
        elif isinstance(mail.event, Returned):
            links.append((mail.to, mail.event.child))
    below = defaultdict[str, set[str]](set)
    while links := [(caller, run) for caller, run in links if run not in below[caller]]:
        for caller, run in links:
            below[caller].add(run)
        heads = store.heads({caller for caller, _ in links})
        links = [(head.parent, run) for caller, run in links if (head := heads.get(caller)) and head.parent]
    return below
