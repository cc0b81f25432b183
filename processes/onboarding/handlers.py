"""The handlers of onboarding and of its child process, kyc."""

import liteproc

SANCTIONED = {"Augustus Melmotte"}


def screenCustomer(task: liteproc.Task) -> dict[str, object]:
    return {"sanctioned": task.variables["customer"] in SANCTIONED}


def scanDocument(task: liteproc.Task) -> dict[str, object]:
    document = task.variables["document"]  # One element of the list.
    if not document.endswith((".pdf", ".jpg")):
        raise liteproc.TaskError(f"{document} is neither a PDF nor a photograph", code=415)
    return {"document": document, "legible": True}
