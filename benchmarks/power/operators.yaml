# The companies that E-PRTR names as the parents of its facilities.
name: operators
start_date: 2026-01-01

fields:
  company: company_name

sources:
  - name: eprtr
    path: ../../../shared/data/power/eprtr_plants.csv.gz
    static: true
    only: [ParentCompanyName, CountryName] # the file has a row for each report of a facility
    distinct: true
    columns: {name: ParentCompanyName, country: CountryName}
    filter: {name: {empty: false}}
    compute:
      company: regexp_replace(name, '(, | \().*', '') # a site often follows a comma or a bracket

merge:
  match_on:
    - {fields: [company], decisive: false} # not decisive, so that the next tier may join two spellings
    - {similar: [company], block_on: [[country]]}
  column_selection:
    country: [collect]
