"""What runs on a board. The host imports the parts that both sides need."""
