# liteproc test hotel
input: {bookingId: "00381", guest: Hana Sato, hotel: The Old Mill, checkIn: "2031-03-16", nights: 2}

scenarios:
  a busy API is tried again:
    mocks:
      book:
        - {fails: busy, code: 503}
        - {fails: busy, code: 503}
        - returns: {confirmation: 7F3A}
    expect:
      path: [book, confirm]
      variables: {message: "Hana Sato, your room at The Old Mill is booked: 7F3A."}

  an outage fails the booking:
    mocks:
      book: {fails: busy, code: 503}
    expect: {status: failed, task: book, code: 503}

  a full hotel gets an apology:
    mocks:
      book: {fails: no room is free, code: 409}
    expect: {status: completed, path: [book, apologise]}
