"""Settings under which every method is quick, and none is good."""

BRIEF = {
    "mc_dropout": {},
    "deep_ensemble": {"members": 4},
    "vi": {"iterations": 40},
    "laplace": {},
    "sgld": {"draws": 4, "samples": 10, "warmup": 8, "thinning": 2},
    "hmc": {"draws": 4, "samples": 10, "warmup": 8, "leapfrog_steps": 3, "max_samples": 0},
    "mclmc": {"draws": 4, "samples": 10, "warmup": 8, "thinning": 3, "max_samples": 0},
    "swag": {"snapshots": 4, "thinning": 4, "rank": 3},
}
