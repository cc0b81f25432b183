"""Processes for tests, and the shortest ways to compile and check them."""

from liteproc.formats import process
from liteproc.inputs.documents import Document

ORDER = {
    "key": "order",
    "version": "1",
    "async": True,
    "serviceTasks": [
        {
            "executionOrder": 1,
            "name": "check",
            "handler": "check",
            "mandatoryVariables": ["id"],
            "exclusiveGateway": {
                "name": "is it paid",
                "expression": "outboundVariables['status'] == 'PAID'",
                "onTrue": "Pack",
                "onFalse": "pendingQueue",
            },
        },
        {"executionOrder": 2, "name": "pack", "handler": "pack", "nextTask": "_end"},
    ],
}


def process_of(*tasks, **fields):
    return {"key": "p", "serviceTasks": list(tasks), **fields}


def faults_of(value):
    faults = []
    process.compile(Document("p.json", value), faults)
    return faults


def compiled(*tasks, **fields):
    value = process_of(*tasks, **fields)
    assert faults_of(value) == []
    return process.compile(Document("p.json", value), None)[0]
