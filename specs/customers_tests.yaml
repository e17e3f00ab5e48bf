# Run these with: merge-pipeline test customers.yaml
- name: A household shares a phone, and is still two people
  rows:
    shop:
      - {login: S1, name: Avery Alder, email: avery@example.com, phone: 202-555-0101}
      - {login: S2, name: Blake Birch, email: blake@example.com, phone: (202) 555-0101}
  entities:
    - {name: Avery Alder}
    - {name: Blake Birch}

- name: The last answer on consent counts, whoever heard it
  days:
    - rows:
        crm:
          - {contact_id: C1, email: avery@example.com, consent: yes, consent_at: 2025-11-20, updated: 2025-11-20 09:00}
      entities:
        - {golden_id: Avery, may_email: true}
    - rows:
        mailing: [{email: Avery@example.com, consent: no, consent_at: 2026-02-27}]
      entities:
        - {golden_id: Avery, may_email: false}

- name: What two logins spent is added up, and the shop's own orders are left out
  rows:
    shop:
      - {login: S1, email: avery@example.com, spent_cents: 60000}
      - {login: S2, email: avery@example.com, spent_cents: 45050}
      - {login: S3, email: test@shop.example, spent_cents: 100}
  entities:
    - {spent: 1050.50, segment: key account, login: [S1, S2]}

- name: The shop finds a customer's company by its tax id
  rows:
    accounts.crm: [{account_id: A1, name: Example Mills, tax_id: 00-1000002}]
    shop: [{login: S1, email: avery@example.com, account: "001000002"}]
  entities:
    - {account: {name: Example Mills}}
