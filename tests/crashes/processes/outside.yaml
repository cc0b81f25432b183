key: outside
serviceTasks:
  - {name: program, command: [printenv, LITEPROC_IDEMPOTENCY_KEY], output: program}
  - {name: request, http: {url: "http://127.0.0.1:{{ port }}/"}, output: request}
  - {name: after, handler: work}
