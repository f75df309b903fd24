# Settings of the Dagster instance. `bdl` copies them to <warehouse>/dagster, where you may edit
# them, unless DAGSTER_HOME is set.
telemetry:
  enabled: false

nux:
  enabled: false

# Capturing a step's output would take over the terminal of `bdl run`. Steps log events instead.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

concurrency:
  runs:
    max_concurrent_runs: 2 # each run uses every core
  pools:
    default_limit: 1 # one training run at a time in the pool `gpu`
    granularity: run
