"""The Bayesian online mixture, a baseline that runs on the host only."""
