// Start-up, register windows, the one interrupt level, and setjmp, for the windowed ABI.
    .set ALLOCA_CAUSE, 5

    .section .vectors, "ax"
    .macro save base, offset, registers:vararg
    .set at, \offset
    .irp register, \registers
    s32e \register, \base, at
    .set at, at + 4
    .endr
    .endm
    .macro load base, offset, registers:vararg
    .set at, \offset
    .irp register, \registers
    l32e \register, \base, at
    .set at, at + 4
    .endr
    .endm

    // Overflow, then underflow, for calls that moved the window by 4, 8 and 12 registers.
    .org 0x00
    save a5, -16, a0, a1, a2, a3
    rfwo
    .org 0x40
    load a5, -16, a0, a1, a2, a3
    rfwu
    .org 0x80
    save a9, -16, a0, a1, a2, a3
    l32e a0, a1, -12
    save a0, -32, a4, a5, a6, a7
    rfwo
    .org 0xc0
    load a9, -16, a0, a1, a2, a3
    l32e a7, a1, -12
    load a7, -32, a4, a5, a6, a7
    rfwu
    .org 0x100
    save a13, -16, a0, a1, a2, a3
    l32e a0, a1, -12
    save a0, -48, a4, a5, a6, a7, a8, a9, a10, a11
    rfwo
    .org 0x140
    load a13, -16, a0, a1, a2, a3
    l32e a11, a1, -12
    load a11, -48, a4, a5, a6, a7, a8, a9, a10, a11
    rfwu

    .org 0x340 // the user exception vector
    wsr a0, excsave1
    rsr a0, exccause
    bnei a0, ALLOCA_CAUSE, 1f
    j on_alloca
1:  rsr a0, excsave2
    beqz a0, 2f
    // Woken from CPU_HALT: as on the other CPUs, go on with interrupts off and take this one later.
    movi a0, 0
    wsr a0, excsave2
    rsr a0, ps
    addi a0, a0, 1
    wsr a0, ps
    rsr a0, excsave1
    rfe
2:  j on_trap

    .text
    .macro copy16 to, to_offset, from, from_offset, scratch
    .irp i, 0, 4, 8, 12
    l32i \scratch, \from, \from_offset + \i
    s32i \scratch, \to, \to_offset + \i
    .endr
    .endm
    .macro each operation, offset, registers:vararg
    .set at, \offset
    .irp register, \registers
    \operation \register, a1, at
    .set at, at + 4
    .endr
    .endm

    // `movsp a1, aN` traps if its caller's registers lie spilled in the 16 bytes below the stack pointer.
    // Do its work here, and take those bytes along. The vector has left a0 in excsave1.
    .align 4
on_alloca:
    wsr a2, excsave3
    rsr a0, epc1
    l8ui a2, a0, 1 // N is the low half of the instruction's second byte
    addi a0, a0, 3
    wsr a0, epc1
    extui a2, a2, 0, 4
    movi a0, .Lread_register
    addx8 a0, a2, a0
    rsr a2, excsave3
    jx a0
    .begin no-transform
    .align 8
.Lread_register: // eight bytes for each N
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    or a0, a\n, a\n
    j .Lmove_stack
    .byte 0, 0
    .endr
    .end no-transform
.Lmove_stack:
    .irp offset, -16, -12, -8, -4
    l32e a2, a1, \offset
    s32e a2, a0, \offset
    .endr
    mov a1, a0
    rsr a2, excsave3
    rsr a0, excsave1
    rfe

    .align 4
on_trap:
    addi a1, a1, -128
    rsr a0, excsave1
    each s32i, 0, a0, a2, a3
    .set at, 64
    .irp special, epc1, ps, sar, lbeg, lend, lcount
    rsr a0, \special
    s32i a0, a1, at
    .set at, at + 4
    .endr
    addi a2, a1, -16 // the caller's spill area moves with the stack pointer
    copy16 a2, 0, a1, 112, a0
    rsr a2, exccause
    rsr a3, epc1
    movi a0, 0
    wsr a0, lcount
    movi a0, 0x40021
    wsr a0, ps
    rsync
    l32i a0, a1, 0
    each s32i, 12, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15
    mov a6, a2
    mov a7, a3
    call4 cpu_on_trap
    each l32i, 12, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15
    addi a2, a1, -16
    copy16 a1, 112, a2, 0, a0
    .set at, 64
    .irp special, epc1, ps, sar, lbeg, lend, lcount
    l32i a0, a1, at
    wsr a0, \special
    .set at, at + 4
    .endr
    rsync
    each l32i, 0, a0, a2, a3
    addi a1, a1, 128
    rfe

    .align 4
    .global cpu_reset
cpu_reset:
    entry a1, 32
    .global cpu_start
cpu_start:
    movi a0, 0x1f
    wsr a0, ps
    movi a0, 0
    wsr a0, windowbase
    rsync
    movi a0, 1
    wsr a0, windowstart
    movi a0, 0
    wsr a0, intenable
    wsr a0, excsave2
    wsr a0, lcount
    movi a1, stack_top - 32
    movi a2, 0x40021
    wsr a2, ps
    rsync
    call4 cpu_boot

    .align 4
    .global cpu_spill
cpu_spill: // writes every older frame's registers to the stack (32 registers)
    entry a1, 32
    rsil a2, 1
    .rept 2
    and a12, a12, a12
    rotw 3
    .endr
    and a4, a4, a4
    rotw 2
    wsr a2, ps
    rsync
    retw

    .align 4
    .global setjmp
setjmp: // for callers that use call8, as GCC and MicroPython's emitter do
    entry a1, 32
    call8 cpu_spill
    addi a4, a1, -16
    copy16 a2, 0, a4, 0, a3
    l32i a4, a2, 4
    addi a4, a4, -16
    copy16 a2, 16, a4, 0, a3
    l32i a4, a2, 20
    addi a4, a4, -32
    copy16 a2, 32, a4, 0, a3
    s32i a0, a2, 48
    movi a2, 0
    retw

    .align 4
    .global longjmp
longjmp:
    entry a1, 32
    rsil a6, 1
    rsr a5, windowbase
    movi a4, 1
    ssl a5
    sll a4, a4
    wsr a4, windowstart
    rsync
    addi a4, a1, -16
    copy16 a4, 0, a2, 0, a5
    l32i a4, a2, 4
    addi a4, a4, -16
    copy16 a4, 0, a2, 16, a5
    l32i a4, a2, 20
    addi a4, a4, -32
    copy16 a4, 0, a2, 32, a5
    l32i a0, a2, 48
    mov a2, a3
    wsr a6, ps
    rsync
    retw
