key: fanout
serviceTasks:
  - name: checks
    parallel:
      - [{name: background, handler: work}, {name: verdict, handler: work}]
      - {name: credit, handler: flaky, retry: {attempts: 3}}
  - {name: scan, handler: work, forEach: {in: "[1, 2, 3, 4]", concurrency: 2, collect: scans}}
  - {name: file, handler: work}
