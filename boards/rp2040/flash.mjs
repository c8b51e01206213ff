// A W25Q16 flash chip behind the RP2040's SSI, which the boot ROM's own routines drive.
import { peripheral } from './registers.mjs';

const FLASH_BYTES = 2 << 20;
const ERASE_NS = 45e6, PROGRAM_NS = 0.4e6; // the datasheet's typical times
const PROGRAM = 0x02, READ = 0x03, READ_STATUS = 0x05, READ_ID = 0x4b, QUAD_ENABLED = 2;
const ERASE_BYTES = { 0x20: 4096, 0xd8: 65536 };

const XIP_CONTROL = 0x14000, SSI = 0x18000, QSPI_PINS = 0x40018;
const CHIP_SELECT = 0x0c, DRIVEN_LOW = 2;
const ENABLE = 0x08, TX_LEVEL = 0x20, RX_LEVEL = 0x24, STATUS = 0x28, DATA = 0x60;
const TX_EMPTY = 6, RX_NOT_EMPTY = 8;

export function attachFlash(mcu, storage, firmware) {
  storage.readFlash(mcu.flash.subarray(0, FLASH_BYTES));
  mcu.flash.set(firmware);
  const uniqueId = storage.uniqueId(), registers = {};
  let command = null, answers = [], select = 0, busyNs = 0;
  const address = () => (command[1] << 16 | command[2] << 8 | command[3]) % FLASH_BYTES;

  function change(bytes, isErase) {
    mcu.flash.set(bytes, address());
    storage.changeFlash(address(), bytes, isErase);
    busyNs = isErase ? ERASE_NS : PROGRAM_NS;
  }

  function finishCommand() {
    if (command[0] in ERASE_BYTES) change(Buffer.alloc(ERASE_BYTES[command[0]], 255), true);
    // Programming can only clear bits.
    if (command[0] === PROGRAM) change(Buffer.from(command.slice(4).map((byte, i) => byte & mcu.flash[address() + i])), false);
    command = null;
  }

  function exchange(byte) {
    if (!command) return QUAD_ENABLED; // only boot stage 2 leaves the chip select to the SSI, to ask this
    const index = command.push(byte) - 1;
    if (command[0] === READ_STATUS) {
      mcu.clock.tick(busyNs);
      busyNs = 0;
    }
    if (command[0] === READ_ID && index > 4) return uniqueId[index - 5];
    return command[0] === READ && index > 3 ? mcu.flash[address() + index - 4] : 0;
  }

  mcu.peripherals[XIP_CONTROL] = peripheral(() => 0);
  mcu.peripherals[QSPI_PINS] = peripheral((at) => at === CHIP_SELECT ? select : 0, (at, value) => {
    if (at !== CHIP_SELECT) return;
    select = value;
    if ((value >> 8 & 3) === DRIVEN_LOW) command ??= [];
    else if (command) finishCommand();
  });
  mcu.peripherals[SSI] = peripheral((at) => {
    if (at === DATA) return answers.shift() ?? 0;
    if (at === TX_LEVEL) return 0;
    if (at === RX_LEVEL) return answers.length;
    if (at === STATUS) return TX_EMPTY | (answers.length ? RX_NOT_EMPTY : 0);
    return registers[at] ?? 0;
  }, (at, value) => {
    if (at === DATA) answers.push(exchange(value & 255));
    else registers[at] = value;
    if (at === ENABLE) answers = [];
  });
}
