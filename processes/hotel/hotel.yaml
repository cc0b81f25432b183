# liteproc batch hotel --input processes/hotel/bookings.csv --key-field bookingId
key: hotel
name: Hotel booking
description: Takes a booking from a queue to a hotel's unreliable API, and tells the guest.
inputSchema:
  required: [bookingId, guest, hotel, checkIn, nights]
  properties:
    bookingId: {type: string, minLength: 1}
    guest: {type: string, minLength: 1}
    hotel: {type: string}
    checkIn: {type: string, pattern: '^\d{4}-\d\d-\d\d$'}
    nights: {type: integer, minimum: 1, maximum: 30}
serviceTasks:
  - name: book
    handler: bookRoom
    outputs: [confirmation]
    retry: {attempts: 5, delay: 100ms, backoff: 2, jitter: true, on: [503]}
    onError: [{code: 409, next: apologise}]
    nextTask: confirm

  - name: confirm
    set: {message: "{{ guest }}, your room at {{ hotel }} is booked: {{ confirmation }}."}
    nextTask: _end

  - name: apologise
    set: {message: "{{ guest }}, we are sorry: {{ hotel }} is full on {{ checkIn }}."}
