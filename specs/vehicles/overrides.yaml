# Corrections that every run applies. docs/stewardship.md walks through adding one.
- set: {color: Ember Red}
  where: {von: "04203"}
  reason: repainted at the dealer
  from: 2026-03-10
