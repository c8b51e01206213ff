// The storage file, which the host maps. `offsets` places the fields of motewatch/emulator/memory.py.
import fs from 'node:fs';

const BLOCK_BYTES = 4096;

export class Storage {
  constructor(descriptor, offsets) {
    Object.assign(this, { descriptor, offsets });
  }

  uniqueId() {
    return this.#read('unique_id', Buffer.alloc(8));
  }

  readFlash(into) {
    this.#read('flash', into);
  }

  // The host can ask for power to fail part-way.
  changeFlash(address, bytes, isErase) {
    const countdown = this.#word('cut_countdown'), fails = countdown && countdown <= bytes.length;
    const done = fails ? countdown - 1 : bytes.length;
    fs.writeSync(this.descriptor, bytes, 0, done, this.offsets.flash + address);
    if (isErase) this.#add('flash_erases', bytes.length / BLOCK_BYTES);
    else this.#add('flash_programmed', done);
    if (fails) process.exit();
    if (countdown) this.#add('cut_countdown', -done);
  }

  setCounter(field, value) {
    this.#write(field, BigUint64Array.of(BigInt(Math.floor(value))));
  }

  #word(field) {
    return this.#read(field, new Uint32Array(1))[0];
  }

  #add(field, amount) {
    this.#write(field, Uint32Array.of(this.#word(field) + amount));
  }

  #read(field, into) {
    fs.readSync(this.descriptor, into, 0, into.byteLength, this.offsets[field]);
    return into;
  }

  #write(field, data) {
    fs.writeSync(this.descriptor, data, 0, data.byteLength, this.offsets[field]);
  }
}
