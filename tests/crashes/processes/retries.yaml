key: retries
serviceTasks:
  - {name: fetch, handler: flaky, retry: {attempts: 3, delay: 1m, backoff: 2}}
  - {name: charge, handler: decline, noOfRetries: 1, onError: apologise, nextTask: _end}
  - {name: apologise, handler: work}
