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

# A launch that the code server does not answer in time goes back into the queue.
run_queue:
  max_user_code_failure_retries: 3
  user_code_failure_retry_delay: 60 # seconds

# A run that has not begun 10 minutes after its launch has failed.
run_monitoring:
  enabled: true
  start_timeout_seconds: 600

# A run that fails before it begins is launched anew. One that has begun is not.
run_retries:
  enabled: true
  max_retries: 2
  retry_on_asset_or_op_failure: false
