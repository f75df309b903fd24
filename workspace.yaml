load_from:
  - python_module:
      module_name: bdl_assets.definitions
