key: embassy
serviceTasks:
  - {name: fee, handler: work, compensate: {handler: work}}
  - {name: interview, userTask: {}}
