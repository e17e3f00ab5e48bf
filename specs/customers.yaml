# A view of made-up customers from a CRM that sends changes, a shop and a mailing list, published to SQLite.
name: customers
start_date: 2026-03-01
end_date: 2026-03-03
schedule: "06:30"

fields:
  name: person_name
  email: email
  phone: {type: phone, phone_region: US, split: ";"}
  street: address
  city: locality
  zip: locality
  account: {refers_to: accounts.yaml} # the company that they buy for
  updated: timestamp
  spent_cents: integer
  spent: decimal
  consent: boolean
  consent_at: date

sources:
  - name: crm
    path: customers/crm/{date}.csv
    mode: changes
    id: contact_id
    modified_at: updated
    deleted_when: is_deleted
    unique: true
    columns: {email: [Email, Other Email], phone: Phones, account: Account ID}
    maps: {country: customers/countries.csv}
    compute:
      name: concat_ws(' ', first_name, last_name)
  - name: shop
    path: customers/shop/{date}.csv
    id: login
    columns: {email: E-mail, zip: Postcode, account: Tax ID}
    references:
      account: {by: tax_id} # the shop does not know the CRM's ids
    maps: {country: customers/countries.csv}
    compute:
      spent: spent_cents * 0.01
    filter: email is null or not ends_with(email, '@shop.example') # the shop's own test orders
  - name: mailing
    path: customers/mailing/{date}.csv
    columns: {email: Subscriber, consent: Opted In, consent_at: Answered}

merge:
  match_on:
    - {fields: [email], decisive: false} # a person may use another address, and still be found by phone
    - [phone] # a household shares one, so it joins no rows whose names are plainly different
  master_selection: [most_filled, {column_max: updated}]
  column_selection:
    name: [most_data, modal_exact]
    address: {fields: [street, city, zip, country], rules: [{other_column_max: updated}]}
    consent: {fields: [consent, consent_at], rules: [{other_column_max: consent_at}]} # the last answer counts
    spent: [sum]
    spent_cents: [sum]
    login: [collect]
  default_rules: [prefer_master]
  options: [audit_preferred]

compute:
  may_email: coalesce(consent, false) and email is not null
  segment: case when spent >= 1000 then 'key account' when spent > 0 then 'buyer' else 'prospect' end

checks:
  golden:
    - {holds: consent_at <= day, name: consent_is_not_postdated, blocking: true}

publish:
  url: sqlite:///customers.db
  table: customers
  crosswalk: customer_ids
  history: customer_history
