"""Board definitions and the QEMU board layer, shipped as data."""
