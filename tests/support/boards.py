"""Running a folder's `main.c` on emulated microcontrollers. Each gives 0 if `main` did, and else 1."""

import shutil
import subprocess

from support.needs import need

CORTEX_M0 = ["arm-none-eabi-gcc", "-mcpu=cortex-m0", "-Os"]
MICROBIT = ["qemu-system-arm", "-M", "microbit", "-display", "none", "-semihosting"]

_MEMORY = """
MEMORY { flash : ORIGIN = 0, LENGTH = 256K  ram : ORIGIN = 0x20000000, LENGTH = 16K }
SECTIONS { .text : { KEEP(*(.vectors)) *(.text* .rodata*) } > flash  .bss : { *(.bss*) } > ram }
"""
_ARM_START = """
#include <stdint.h>
int main(void);
static void reset(void)
{
    /* Semihosting's call to exit, with the reason that gives status 0, or another. */
    const uint32_t status = main() ? 0x20024 : 0x20026;
    register uint32_t call __asm__("r0") = 0x18, reason __asm__("r1") = status;
    __asm__ volatile("bkpt 0xab" : : "r"(call), "r"(reason));
}
__attribute__((used, section(".vectors"))) static void (*const vectors[])(void) = {
    (void (*)(void))0x20004000, reset};
"""
# simavr prints each line that the serial port sends, and stops at a sleep that nothing can end.
_AVR_START = """
#include <avr/interrupt.h>
#include <avr/sleep.h>
#define main checked
#include "main.c"
#undef main
int main(void)
{
    UCSR0B = 1 << TXEN0;
    for (const char *letter = checked() ? "wrong\\n" : "right\\n"; *letter; letter++) {
        loop_until_bit_is_set(UCSR0A, UDRE0);
        UDR0 = *letter;
    }
    cli();
    sleep_mode();
}
"""


def built_for_cortex_m0(folder, *flags):
    (folder / "memory.ld").write_text(_MEMORY)
    (folder / "start.c").write_text(_ARM_START)
    command = [*CORTEX_M0, "-nostartfiles", "-T", "memory.ld", "start.c", "main.c", *flags, "-o", "m0.elf"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "m0.elf"


def on_cortex_m0(folder, *flags):
    for program in (CORTEX_M0[0], MICROBIT[0]):
        need(shutil.which(program), program)
    return subprocess.run([*MICROBIT, "-kernel", built_for_cortex_m0(folder, *flags)], timeout=120).returncode


def on_avr(folder):
    """An Arduino Uno's processor: `int` has 16 bits, and there are 32 KB of flash and 2 KB of RAM."""
    for program in ("avr-gcc", "simavr"):
        need(shutil.which(program), program)
    (folder / "start.c").write_text(_AVR_START)
    build = ["avr-gcc", "-mmcu=atmega328p", "-Os", "-Wall", "-Wextra", "-Werror", "start.c", "-o", "avr.elf"]
    subprocess.run(build, cwd=folder, check=True)
    simulate = ["simavr", "-m", "atmega328p", "-f", "16000000", folder / "avr.elf"]
    said = subprocess.run(simulate, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=120).stdout
    assert (b"right" in said) != (b"wrong" in said), said
    return int(b"wrong" in said)
