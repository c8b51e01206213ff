// Runs an emulated Raspberry Pi Pico, no faster than wall time. motewatch/emulator/pico.py starts it.
// Messages go both ways on descriptor 0, each as a kind (1 byte), a length (2) and data.
import net from 'node:net';
import { Chip } from './chip.mjs';
import { Storage } from './storage.mjs';

const SLICE = 50000; // instructions between looks at the host
const ENUMERATION_MS = 400; // until a host's driver makes the port
const LONGEST_BOOT_NS = 2e9; // a program may sleep before its USB comes up
const LONGEST_NAP_MS = 50;
const LONGEST_LAG_MS = 20;

const { folder, descriptor, offsets } = JSON.parse(process.argv[2]);
const storage = new Storage(descriptor, offsets);
const host = new net.Socket({ fd: 0 });

let chip, enumeration, nap, isBooted = false, inbox = Buffer.alloc(0);
let instructions = 0, resetAtNs = 0, skipUntilNs = 0, wallStartMs = performance.now();
const nowNs = () => resetAtNs + chip.mcu.clock.nanos;

function send(kind, data = []) {
  host.write(Buffer.concat([Buffer.from([kind.charCodeAt(0), data.length & 255, data.length >> 8]), Buffer.from(data)]));
}

function announceBoot() {
  if (!isBooted) send('B');
  isBooted = true;
}

function boot() {
  resetAtNs = chip ? nowNs() : 0;
  chip = new Chip(folder, storage, chip);
  chip.usb.onConnected = () => {
    enumeration = setTimeout(() => { send('U'); announceBoot(); }, ENUMERATION_MS);
  };
}

function reset() {
  const event = Buffer.alloc(9);
  event.writeDoubleLE(nowNs() / 1e9);
  event[8] = chip.hasTimedOut;
  clearTimeout(enumeration);
  send('R', event);
  boot();
}

function receive(kind, data) {
  if (kind === 'u') chip.usb.receive(data);
  if (kind === 'T') chip.usb.setOpen(data[0]);
  if (kind === '0' || kind === '1') chip.uarts[kind].receive(data);
  if (kind === 'S') skipUntilNs = data.readDoubleLE() * 1e9;
}

// Returns whether the chip is idle and has caught up with `limitNs`.
function runSlice(limitNs) {
  const { core, clock } = chip.mcu;
  for (let step = 0; step < SLICE && !chip.wantsReset; step++) {
    if (!core.waiting && !chip.isLockedUp) {
      clock.tick(core.executeInstruction() * 1e9 / chip.mcu.clkSys);
      instructions++;
    } else if (clock.nanos >= limitNs) {
      return true;
    } else {
      clock.tick(Math.min(clock.nextAlarm ? clock.nanosToNextAlarm : Infinity, Math.ceil(limitNs - clock.nanos)));
    }
  }
  return false;
}

function run() {
  nap = null;
  const isIdle = runSlice(Math.max((performance.now() - wallStartMs) * 1e6, skipUntilNs) - resetAtNs);
  // Time that the chip loses while it is busy is not made up, nor is skipped time waited for.
  const inStepMs = performance.now() - nowNs() / 1e6;
  if (!isIdle) wallStartMs = Math.max(wallStartMs, inStepMs - LONGEST_LAG_MS);
  wallStartMs = Math.min(wallStartMs, inStepMs);
  storage.setCounter('instructions', instructions);
  storage.setCounter('rtc_ns', nowNs());
  for (const [kind, { output }] of [['u', chip.usb], ['0', chip.uarts[0]], ['1', chip.uarts[1]]]) {
    if (output.length) send(kind, output.splice(0));
  }
  if (nowNs() > LONGEST_BOOT_NS && !chip.usb.isConnected) announceBoot();
  if (chip.wantsReset) reset();
  const { clock } = chip.mcu;
  if (isIdle) nap = setTimeout(run, Math.min(clock.nextAlarm ? clock.nanosToNextAlarm / 1e6 : Infinity, LONGEST_NAP_MS));
  else setImmediate(run);
}

host.on('close', () => process.exit()).on('error', () => process.exit()).on('data', (data) => {
  if (nap) { // the clock catches up first, so that input arrives at the right time
    clearTimeout(nap);
    run();
  }
  inbox = Buffer.concat([inbox, data]);
  while (inbox.length >= 3 && inbox.length >= 3 + inbox.readUInt16LE(1)) {
    const end = 3 + inbox.readUInt16LE(1);
    receive(String.fromCharCode(inbox[0]), inbox.subarray(3, end));
    inbox = inbox.subarray(end);
  }
  if (nap) {
    clearTimeout(nap);
    run();
  }
});
boot();
run();
