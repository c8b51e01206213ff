"""What tests and benchmarks both use to run the firmware's code away from a whole board."""
