key: rounds
serviceTasks:
  - name: both
    retry: {attempts: 3, delay: 1m}
    parallel: [{name: steady, handler: work}, {name: shaky, handler: flaky}]
