"""What commands share, and the longer dialogues."""
