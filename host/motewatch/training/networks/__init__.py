"""Training the networks in torch. Start at `trainer`."""
