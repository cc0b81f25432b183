key: kyc
serviceTasks:
  - {name: identify, handler: work}
  - {name: screen, handler: work}
