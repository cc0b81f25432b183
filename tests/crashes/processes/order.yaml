key: order
serviceTasks:
  - name: check
    handler: work
    exclusiveGateway: {expression: paid, onTrue: price, onFalse: pendingQueue}
  - {name: price, set: {total: 12}}
  - {name: pack, handler: work}
  - {name: ship, handler: work, mandatoryVariables: [address]}
  - {name: deliver, handler: report}
