#!/usr/bin/env bash
# Installs what is missing, then runs `motewatch demo` with the given options.
set -euo pipefail
here=$PWD
cd "$(dirname "$0")/.."
source tools/setup.sh
set_up train
cd "$here"
exec motewatch demo "$@"
