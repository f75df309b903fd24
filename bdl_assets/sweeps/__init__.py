"""The grid study: verdicts on the claims of Harilal et al., and what to build."""
