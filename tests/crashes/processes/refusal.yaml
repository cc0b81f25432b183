key: refusal
serviceTasks:
  - {name: refuse, handler: decline}
