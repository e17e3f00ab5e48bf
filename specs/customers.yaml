# Made-up customers. The CRM holds some of them twice, and the shop has a row for each account.
name: customers
start_date: 2026-03-01
end_date: 2026-03-03
schedule: "06:30"

fields:
  updated: {type: date}
  spent: {type: decimal}

sources:
  - name: crm
    path: customers/crm/{date}.csv
    id: contact_id
  - name: shop
    path: customers/shop/{date}.csv
    id: account
    columns: {email: E-mail, zip: Postcode}

merge:
  match_on:
    - [email]
    - [phone]
  master_selection: [most_filled, {column_max: updated}]
  column_selection:
    name: [most_data, modal_exact]
    address: {fields: [street, city, zip], rules: [{other_column_max: updated}]}
    spent: [sum]
    account: [collect]
  default_rules: [prefer_master]
  options: [audit_preferred]
