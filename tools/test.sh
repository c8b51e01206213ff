#!/usr/bin/env bash
# Installs what is missing, then runs lint, types and all but the slow tests. Options go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/setup.sh

# On Ubuntu, Chromium is only a snap, so Playwright fetches its own.
grep -qs '^ID=ubuntu' /etc/os-release && browser= || browser=chromium:chromium
set_up train,keras,test qemu-system-riscv32:qemu-system-misc riscv64-unknown-elf-gcc:gcc-riscv64-unknown-elf \
  mosquitto:mosquitto openssl:openssl $browser
command -v chromium >/dev/null || playwright install --with-deps chromium

ruff check
ruff format --check
lint-imports
mypy
for port in esp32 rp2; do
  stubs=.venv/stubs/$port
  [[ -d $stubs ]] || pip install --quiet --target "$stubs" --constraint tools/constraints.txt "micropython-$port-stubs"
  MYPYPATH=$stubs:firmware mypy --config-file firmware/mypy.ini --custom-typeshed-dir "$stubs" --cache-dir "$stubs.cache"
done
pytest --numprocesses 2 --dist loadfile -q --tb=short -m "not slow" "$@"
