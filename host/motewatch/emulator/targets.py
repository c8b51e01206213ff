"""What builds and runs each emulated board."""

from dataclasses import dataclass

from motewatch.errors import UserError


@dataclass(frozen=True)
class Target:
    cpu: str  # the Makefile's CPU
    arch: str  # as the board reports it
    compiler: str
    qemu: str
    machine: str
    options: tuple[str, ...]  # `{image}` stands for the firmware
    packages: str  # Debian's and Ubuntu's


def _cortex(cpu: str, arch: str, machine: str) -> Target:
    packages = "qemu-system-arm gcc-arm-none-eabi libnewlib-arm-none-eabi"
    return Target(
        cpu, arch, "arm-none-eabi-gcc", "qemu-system-arm", machine, ("-kernel", "{image}"), packages
    )


TARGETS = {
    "qemu-m0": _cortex("m0", "armv6m", "mps2-an385"),
    "qemu-m3": _cortex("m3", "armv7em", "mps2-an385"),
    "qemu-m4": _cortex("m4", "armv7emsp", "mps2-an386"),
    "qemu-rv32": Target(
        cpu="rv32",
        arch="rv32imc",
        compiler="riscv64-unknown-elf-gcc",
        qemu="qemu-system-riscv32",
        machine="virt",
        options=(
            "-cpu",
            "sifive-e31",
            "-m",
            "16M",
            "-bios",
            "none",
            "-device",
            "loader,cpu-num=0,file={image}",
        ),
        packages="qemu-system-misc gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf",
    ),
}


def find_target(board: str) -> Target:
    if board not in TARGETS:
        raise UserError(f"There is no emulated board called {board!r}. Choose from {', '.join(TARGETS)}.")
    return TARGETS[board]
