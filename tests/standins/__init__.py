"""Stand-ins for the Wi-Fi boards that no emulator has, written from MicroPython's and ESP-IDF's source and docs.

Linked firmware runs in desktop MicroPython, one process a board. Its `network`, `espnow`, `socket`, `machine`,
`select` and `time` are objects in the test's process, where one clock runs one board at a time.
Where the sources leave a behaviour open, the stand-in does what is worst for the firmware.
"""
