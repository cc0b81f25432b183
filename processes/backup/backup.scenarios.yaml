# liteproc test backup
now: 2031-03-09T02:15
input: {database: shop}
mocks: {dump: {}, compress: {}, copy: {}, verify: {}, clean: {}, _onFailure: {}}

scenarios:
  the file is named for the day:
    expect:
      status: completed
      path: [prepare, dump, compress, copy, verify, clean]
      variables: {file: shop-2031-03-09.sql, destination: archive}

  a failed copy raises the alert, and a resume dumps nothing again:
    mocks:
      copy: [{fails: No space left on device, code: 1}, {}]
    steps:
      - expect: {status: failed, task: copy, error: No space}
      - resume: {}
    expect:
      status: completed
      path: [prepare, dump, compress, copy, _onFailure, verify, clean]

  a path is no database:
    input: {database: ../etc}
    refused: database
