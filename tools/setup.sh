# Sourced by demo.sh and test.sh, from the checkout. `set_up EXTRAS PROGRAM:PACKAGE...` installs the
# packages whose programs are missing, then Motewatch with those extras, into .venv.

EMULATOR="make:make gcc:build-essential xz:xz-utils qemu-system-arm:qemu-system-arm
  arm-none-eabi-gcc:gcc-arm-none-eabi"

set_up() {
  local extras=$1 pair missing=() python
  shift
  for pair in $EMULATOR "$@"; do
    PATH=$PATH:/usr/sbin command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  # The cross compilers' C libraries have no program to look for.
  has_library arm-none-eabi-gcc || missing+=(libnewlib-arm-none-eabi)
  if [[ $* == *riscv64* ]] && ! has_library riscv64-unknown-elf-gcc --specs=picolibc.specs; then
    missing+=(picolibc-riscv64-unknown-elf)
  fi
  [[ -n $(find_python) ]] || missing+=($(python_packages))
  ((${#missing[@]} == 0)) || install_packages "${missing[@]}"

  python=$(find_python)
  [[ -n $python ]] || { echo "Install Python 3.11 or later, with its venv module." >&2; exit 1; }
  [[ -x .venv/bin/pip ]] || "$python" -m venv .venv
  local stamp=".venv/installed-$extras-$(cat pyproject.toml tools/constraints.txt | cksum | tr -d ' ')"
  if [[ ! -e $stamp ]]; then
    echo "Installing Motewatch into .venv. The first time, this takes a few minutes." >&2
    .venv/bin/pip install --quiet --no-compile --constraint tools/constraints.txt --editable ".[$extras]"
    touch "$stamp"
  fi
  export PATH="$PWD/.venv/bin:$PATH:/usr/sbin"
}

has_library() {
  echo '#include <string.h>' | "$@" -E - >/dev/null 2>&1
}

find_python() {
  local name
  for name in python3 python3.13 python3.12 python3.11; do
    if "$name" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$name"
      return
    fi
  done
}

python_packages() {
  # Ubuntu 22.04's own Python is 3.10.
  grep -qs jammy /etc/os-release && echo python3.11-venv || echo python3-venv
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "Install these (by their names on Debian), then run this again: $*" >&2
    exit 1
  fi
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing with apt-get: $*" >&2
  "${as_root[@]}" apt-get update --quiet=2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install --quiet=2 --yes --no-install-recommends ca-certificates "$@" >/dev/null
}
