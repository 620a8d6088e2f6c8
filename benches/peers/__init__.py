"""The benchmark jobs as tuned JAX and PyTorch programs, for race.py."""
