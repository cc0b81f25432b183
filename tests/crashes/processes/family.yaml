key: family
serviceTasks:
  - {name: each, call: kyc, input: {}, forEach: {in: "[1, 2]", collect: people}}
  - {name: try, call: refusal, input: {}, onError: excuse, nextTask: _end}
  - {name: excuse, handler: work}
