"""How many threads are worth starting."""

from numbers import Integral

from threadpoolctl import threadpool_info

from bdl_assets.core.errors import InputError


def usable_cores() -> int:
    """The cores that this process may use, given its affinity and its container's quota."""
    import joblib  # slow to import

    return int(joblib.cpu_count())


def threads_for(n_jobs: object) -> int:
    """What scikit-learn means by `n_jobs`. Counted from all cores, it obeys the caller's limits."""
    import joblib

    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
        raise InputError(f"n_jobs is {n_jobs!r}; it must be None or a whole number other than 0.")
    threads = [joblib.effective_n_jobs(n_jobs)]
    if n_jobs is not None and int(n_jobs) < 0:
        # joblib's worker processes limit these pools too.
        threads += [pool["num_threads"] for pool in threadpool_info()]
        with joblib.parallel_config() as outer:
            if isinstance(outer["n_jobs"], int):
                threads.append(joblib.effective_n_jobs(None))
    return max(1, min(threads))
