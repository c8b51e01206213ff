"""Intrusion detection on a sensor network's own cluster heads: the host side."""
