# The customers who live at one address, and what they have spent together.
name: households
start_date: 2026-03-01
end_date: 2026-03-03

fields:
  street: address
  zip: locality
  spent: decimal

sources:
  - name: people
    golden: customers.yaml
    id: members # each row's golden id there
    only: [street, city, zip, spent]
    filter: street is not null

merge:
  match_on: [[street, zip]]
  column_selection:
    members: [collect]
    spent: [sum]
