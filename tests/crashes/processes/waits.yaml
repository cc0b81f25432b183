key: waits
serviceTasks:
  - {name: approve, userTask: {assignee: ada, deadline: 10m}}
  - {name: rest, sleep: 1m}
  - {name: payments, waitFor: {signal: paid}, forEach: {in: "[1, 2]", collect: paid}}
  - {name: more, waitFor: {signal: paid, deadline: 2m, onTimeout: close}, nextTask: _fail}
  - {name: close, handler: work}
