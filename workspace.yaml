load_from:
  - python_module:
      module_name: merge_pipeline.orchestration.definitions
      location_name: merge_pipeline
