// For Xtensa only: vectors_xtensa.S has these.
#pragma once
typedef int jmp_buf[17]; // the size of ESP-IDF's, which mpy-cross assumes
__attribute__((returns_twice)) int setjmp(jmp_buf buffer);
__attribute__((noreturn)) void longjmp(jmp_buf buffer, int value);
