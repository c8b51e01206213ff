/* QEMU's MPS2 machines. QEMU loads the image again at every reset, so there is no .data to copy. */
ENTRY(cpu_start)
stack_top = 0x00400000;
heap_start = 0x20000000;
shared = 0x21000000;

SECTIONS {
    . = 0;
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
    /* QEMU is slow to write to a page that also holds code. */
    .data ALIGN(4K) : { *(.data*) }
    .bss : { bss_start = .; *(.bss*) *(COMMON) bss_end = .; }
    /DISCARD/ : { *(.ARM.exidx*) }
}
