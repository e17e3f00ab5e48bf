# Three made-up feeds about the same cars. The factory knows an order by its number (VON) long before the car has a VIN.
name: vehicles
start_date: 2026-03-01
end_date: 2026-03-14 # the sample feeds stop here; without it, the schedule runs every day
timezone: America/Detroit
schedule: "06:00"

fields:
  vin: {type: vin}
  msrp: {type: decimal}
  price: {type: decimal}
  mileage: {type: integer}
  build_date: {type: date}

sources: # in priority order
  - name: orders
    path: vehicles/orders/{date}.csv
    columns: {von: Order Number}
  - name: inventory
    path: vehicles/inventory/{date}.csv
  - name: listings
    path: vehicles/listings/{date}.csv
    columns: {price: Asking Price}
    last_seen: Scraped At

merge:
  match_on:
    - [vin]
    - [von]
  coalesce:
    use_latest: [price, status]
    evict_stale: [offer]

overrides: vehicles/overrides.yaml

checks:
  golden:
    - {unique: vin, blocking: true}
    - {row_change: 0.5, blocking: true}
    - range: {field: price, min: 10000, max: 100000}
  listings:
    - match_rate: 0.9
