"""`bdl compare`: the methods and variants of one or two sweeps, paired by replicate."""
