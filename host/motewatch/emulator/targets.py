"""What builds and runs each emulated board."""

from dataclasses import dataclass

from motewatch.errors import UserError


@dataclass(frozen=True)
class Target:
    arch: str  # as the board reports it
    program: str  # which runs it
    build_tools: tuple[str, ...]
    packages: str  # Debian's and Ubuntu's


@dataclass(frozen=True)
class QemuTarget(Target):
    cpu: str  # the Makefile's CPU
    # `{image}` stands for the firmware. The memory `storage` and the chardev `bell` must each be attached.
    options: str


def _cortex(cpu: str, arch: str, machine: str) -> QemuTarget:
    return QemuTarget(
        arch=arch,
        program="qemu-system-arm",
        build_tools=("arm-none-eabi-gcc", "make"),
        packages="make qemu-system-arm gcc-arm-none-eabi libnewlib-arm-none-eabi",
        cpu=cpu,
        options=f"-machine {machine},memory-backend=storage -serial chardev:bell -kernel {{image}}",
    )


XTENSA = QemuTarget(
    arch="xtensawin",
    program="qemu-system-xtensa",
    build_tools=("gcc", "make", "dpkg-deb"),  # xtensa_compiler.py makes the cross compiler
    packages="make gcc libc6-dev qemu-system-misc",
    cpu="xtensa",
    options="-machine virt -serial none -cpu de212 -m 16M -device loader,cpu-num=0,file={image} "
    "-device nvme,addr=1,serial=0,pmrdev=storage -device pci-serial,addr=2,chardev=bell",
)
PICO = Target(
    arch="armv6m",
    program="node",
    build_tools=("arm-none-eabi-gcc", "make", "cmake", "g++", "npm", "dpkg-deb"),
    packages="make cmake g++ nodejs npm gcc-arm-none-eabi libnewlib-arm-none-eabi",
)
TARGETS: dict[str, Target] = {
    "qemu-m0": _cortex("m0", "armv6m", "mps2-an385"),
    "qemu-m3": _cortex("m3", "armv7em", "mps2-an385"),
    "qemu-m4": _cortex("m4", "armv7emsp", "mps2-an386"),
    "qemu-rv32": QemuTarget(
        arch="rv32imc",
        program="qemu-system-riscv32",
        build_tools=("riscv64-unknown-elf-gcc", "make"),
        packages="make qemu-system-misc gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf",
        cpu="rv32",
        options="-machine virt,memory-backend=storage -serial chardev:bell -cpu sifive-e31 -m 16M "
        "-bios none -device loader,cpu-num=0,file={image}",
    ),
    "qemu-xtensa": XTENSA,
    "rp2040": PICO,
}


def find_target(board: str) -> Target:
    if board not in TARGETS:
        raise UserError(f"There is no emulated board called {board!r}. Choose from {', '.join(TARGETS)}.")
    return TARGETS[board]
