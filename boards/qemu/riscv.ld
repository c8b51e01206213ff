/* QEMU's virt machine. All of its RAM is the storage file, and the flash ends where the image starts. */
ENTRY(cpu_start)
shared = 0x80000000;
stack_top = 0x80800000;
heap_start = 0x80800000;

SECTIONS {
    . = 0x80500000;
    .text : { *(.text*) *(.rodata*) *(.srodata*) }
    /* QEMU is slow to write to a page that also holds code. */
    .data ALIGN(4K) : { *(.data*) *(.sdata*) }
    .bss : { bss_start = .; *(.sbss*) *(.bss*) *(COMMON) bss_end = .; }
    /DISCARD/ : { *(.eh_frame*) }
}
