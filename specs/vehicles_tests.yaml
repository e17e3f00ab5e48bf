# Run these with: merge-pipeline test vehicles.yaml
- name: An order keeps its id when its car gets a VIN
  days:
    - rows:
        orders: [{von: 04221, status: ordered}]
      entities:
        - {golden_id: the order, von: 04221, vin: null}
    - rows:
        orders: [{von: 04221, vin: 1ZZMP4AB4TD100101, status: built}]
      entities:
        - {golden_id: the order, vin: 1ZZMP4AB4TD100101, status: built}

- name: The price that was seen last wins, and an offer lasts one day
  days:
    - rows:
        inventory: [{vin: 1ZZMP4AB4TD100101, price: 26000, offer: 0% APR}]
      entities:
        - {price: 26000, offer: 0% APR}
    - rows:
        listings: [{vin: 1ZZMP4AB4TD100101, price: 25500}]
      entities:
        - {price: 25500, offer: null}

- name: Two cars that share an order number stay apart
  rows:
    orders: [{von: 04230, vin: 1ZZMP4AB4TD100101}]
    inventory: [{von: 04230, vin: 1ZZMP4AB6TD100102}]
  entities:
    - {vin: 1ZZMP4AB4TD100101}
    - {vin: 1ZZMP4AB6TD100102}
