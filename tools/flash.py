#!/usr/bin/env python3
"""The same as `motewatch flash`."""

import sys

from motewatch.cli import main

if __name__ == "__main__":
    main(["flash", *sys.argv[1:]])
