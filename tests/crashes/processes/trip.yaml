key: trip
onFailure: {handler: work}
serviceTasks:
  - {name: flight, handler: work, compensate: {handler: work}}
  - {name: hotel, handler: work, compensate: {handler: flaky, noOfRetries: 2}}
  - name: car
    handler: work
    compensate: {handler: work}
    exclusiveGateway: {expression: wanted, onTrue: visa, onFalse: _compensate}
  - {name: visa, call: embassy, input: {}}
