# The made-up companies that the customers work for, from the CRM and from billing, each with its parent company.
name: accounts
start_date: 2026-03-01
end_date: 2026-03-03

fields:
  name: company_name
  tax_id: {normalize: alphanumeric}
  parent: {refers_to: accounts.yaml} # which adds parent_root and parent_depth
  owed: decimal

sources:
  - name: crm
    path: accounts/crm/{date}.csv
    id: account_id
    columns: {parent: Parent ID} # a cell holds the account_id of another row
  - name: billing
    path: accounts/billing/{date}.csv
    id: debtor
    columns: {name: Legal Name}

merge:
  match_on: [[tax_id]]
  column_selection:
    name: [{source_order: [billing, crm]}]
    owed: [sum]
