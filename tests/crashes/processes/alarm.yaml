key: alarm
onFailure: {handler: work}
serviceTasks:
  - {name: dump, handler: work}
  - {name: copy, handler: decline}
