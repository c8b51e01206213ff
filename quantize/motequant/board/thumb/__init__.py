"""Dense layers in Thumb assembly, which has ways to load and multiply that no other processor has."""
