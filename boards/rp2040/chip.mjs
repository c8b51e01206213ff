// An RP2040 from one reset to the next: rp2040js, and what that lacks to run MicroPython unpatched.
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { attachFlash } from './flash.mjs';
import { peripheral } from './registers.mjs';
import { Uart } from './uart.mjs';
import { Usb } from './usb.mjs';

// rp2040js keys peripherals by their address over 4,096.
const PSM = 0x40010, WATCHDOG = 0x40058, ROSC = 0x40060;
const PSM_FORCE_OFF = 0x04, PSM_CORE1 = 0x10000;
const ROSC_STATUS = 0x18, ROSC_RANDOM_BIT = 0x1c, ROSC_RUNNING = 0x80001000;
const FIFO_STATUS = 0x50, FIFO_READ = 0x58, FIFO_HAS_ROOM = 2;
const REASON_TIMER = 1;
const BOOT_STAGE_2 = 0x10000000, STACK_TOP = 0x20042000;

export class Chip {
  wantsReset = false;
  hasTimedOut = false;
  isLockedUp = false;

  // `before` is the chip up to this reset, or nothing at power-on.
  constructor(folder, storage, before) {
    const { RP2040, USBCDC } = createRequire(import.meta.url)(`${folder}/rp2040js/dist/cjs/index.js`);
    const mcu = this.mcu = new RP2040();
    mcu.loadBootrom(new Uint32Array(new Uint8Array(fs.readFileSync(`${folder}/bootrom.bin`)).buffer));
    attachFlash(mcu, storage, fs.readFileSync(`${folder}/firmware.bin`));
    this.usb = new Usb(mcu, new USBCDC(mcu.usbCtrl));
    this.uarts = mcu.uart.map((uart) => new Uart(mcu, uart));
    mcu.peripherals[ROSC] = peripheral((at) => {
      if (at === ROSC_RANDOM_BIT) return Math.random() < 0.5 ? 1 : 0;
      return at === ROSC_STATUS ? ROSC_RUNNING : 0;
    });
    this.#listen();
    this.#answerForCore1();
    this.#attachWatchdog(before);
    mcu.core.PC = BOOT_STAGE_2;
    mcu.core.SP = STACK_TOP;
  }

  // rp2040js only logs a SEV or a fault. A real Pico hangs in its fault handler, until the watchdog bites.
  #listen() {
    const { mcu } = this;
    mcu.onBreak = () => { this.isLockedUp = true; };
    mcu.logger = {
      debug() {},
      warn() {},
      info(_, text) { if (text === 'SEV') mcu.core.eventRegistered = true; },
      error: mcu.onBreak,
    };
  }

  // There is no second core. Each time it is reset, its ROM would send a zero to the first.
  #answerForCore1() {
    const { sio, peripherals: { [PSM]: psm } } = this.mcu;
    const read = sio.readUint32.bind(sio), write = psm.writeUint32.bind(psm);
    let waiting = 0;
    psm.writeUint32 = (at, value) => {
      if (at === PSM_FORCE_OFF && value & PSM_CORE1) waiting = 1;
      write(at, value);
    };
    sio.readUint32 = (at) => {
      if (at === FIFO_READ) return waiting = 0;
      return at === FIFO_STATUS ? FIFO_HAS_ROOM | waiting : read(at);
    };
  }

  // Every reset goes through the watchdog. Its scratch registers, its reason and the RAM survive.
  #attachWatchdog(before) {
    const watchdog = this.mcu.peripherals[WATCHDOG];
    if (before) {
      watchdog.scratchData.set(before.mcu.peripherals[WATCHDOG].scratchData);
      watchdog.reason = before.mcu.peripherals[WATCHDOG].reason;
      this.mcu.sram.set(before.mcu.sram);
    }
    watchdog.onWatchdogTrigger = () => {
      watchdog.alarm.enable = false;
      this.hasTimedOut = watchdog.reason === REASON_TIMER;
      this.wantsReset = true;
    };
  }
}
