# Power plants from three registries that share no key. A plant is a site: JRC often lists one in several parts.
name: plants
start_date: 2026-01-01

fields:
  operator: {refers_to: operators.yaml}
  site: place_name
  lat: latitude
  lon: longitude
  stated_mw: decimal # one row's own figure, for matching
  parts_mw: decimal
  units_mw: decimal
  capacity_mw: decimal # the plant's total, from `compute` below

sources:
  - name: jrc_units # a row for each unit, which says where its plant is and what it runs on
    path: ../../../shared/data/power/jrc_units.csv.gz
    static: true
    ignore: [name_g, status_g]
    columns: {name: name_p, stated_mw: capacity_p, units_mw: capacity_g}
    compute:
      jrc_id: coalesce(eic_p, name) # Croatia's plants have no code
      unit: concat(coalesce(eic_g, eic_p), '=', units_mw)
      site: regexp_replace(name, '[0-9_]+', ' ', 'g') # the name without the part's number
      fuel: regexp_extract(lower(type_g), 'hydro|wind|solar|nuclear|coal|gas|oil')
      thermal: not regexp_matches(type_g, 'Hydro|Wind|Solar')

  - name: jrc_plants # every unit repeats its plant's capacity, so the figure to add up is read once, here
    path: ../../../shared/data/power/jrc_units.csv.gz
    static: true
    only: [eic_p, name_p, capacity_p]
    distinct: true
    columns: {jrc_id: eic_p, name: name_p, parts_mw: capacity_p}
    filter: {parts_mw: {empty: false}}

  - name: geodb
    path: ../../../shared/data/power/geodb_plants.csv.gz
    static: true
    id: geodb_id
    unique: true
    columns: {geodb_id: gppd_idnr, country: country_long, lat: latitude, lon: longitude, stated_mw: capacity_mw}
    compute:
      site: regexp_replace(name, ' (CCGT|OCGT|CHP|Coal|Gas|Oil|Thermal|Nuclear|Hydro|Pumped|Wind|Solar|Power).*', '')
      fuel: lower(primary_fuel)
      thermal: not regexp_matches(primary_fuel, 'Hydro|Wind|Solar')

  - name: eprtr # a row for each yearly report of a facility
    path: ../../../shared/data/power/eprtr_plants.csv.gz
    static: true
    columns: {eprtr_id: FacilityID, name: FacilityName, operator: ParentCompanyName, country: CountryName, lon: Long}
    maps: {country: {Czech Republic: Czechia}}
    compute: {thermal: "true"} # it lists what burns fuel
    references:
      operator: {by: name}

merge:
  match_on:
    - [eprtr_id] # two facilities are never one plant
    - {fields: [jrc_id], decisive: false} # but two of JRC's may be

    # Neighbours often share a name and a fuel, so first pair JRC's plants with GEODB's of the same size.
    - similar: [name, lat, lon, fuel, stated_mw]
      weights: {stated_mw: 3}
      measure: jaro_winkler # the start of a name counts most
      threshold: 0.85
      min_fields: 4 # all of them, as a point is one
      unless: a.jrc_id is not null and b.jrc_id is not null

    # Then gather the parts of a site. No part is much larger than the whole, as GEODB gives it.
    - similar: [site, lat, lon, fuel]
      measure: jaro_winkler
      threshold: 0.8
      min_fields: 3
      unless: b.geodb_id is not null and a.stated_mw > 1.25 * b.stated_mw

    # E-PRTR has no fuel or size, and often a company for a name, so only a point within about 500 m will do.
    # That is too little to join JRC to GEODB, or plants that run on water, wind or sun.
    - similar: [lat, lon]
      threshold: 0.85
      unless: not a.thermal or (a.jrc_id is not null and b.geodb_id is not null)

  column_selection:
    jrc_id: [collect]
    unit: [collect]
    parts_mw: [sum]
    units_mw: [sum]

compute:
  # JRC lists a few units under two plants. `unit` has each once, and `units_mw` does not.
  repeated_mw: units_mw - list_sum([split_part(each, '=', 2)::decimal for each in unit])
  # JRC's figures for the parts, or else for the units, or else GEODB's. Two registries are never added up.
  capacity_mw: coalesce(coalesce(parts_mw, units_mw) - repeated_mw, stated_mw)
