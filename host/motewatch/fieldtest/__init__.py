"""A simulated network, run through emulated heads and a real sink."""
