# JRC's generating units, each with its plant.
name: units
start_date: 2026-01-01

fields:
  plant: {refers_to: plants.yaml}
  capacity_mw: decimal

sources:
  - name: jrc
    path: ../../../shared/data/power/jrc_units.csv.gz
    static: true
    ignore: [capacity_p, lat, lon] # these are the plant's
    columns: {name: name_g, capacity_mw: capacity_g, type: type_g, status: status_g}
    compute:
      unit_id: coalesce(eic_g, eic_p) # a unit with no code is its plant's only one
      plant: coalesce(eic_p, name_p) # as `jrc_id` in plants.yaml
    references:
      plant: {by: jrc_id}

merge:
  match_on: [[unit_id]] # a few units are listed under two plants
