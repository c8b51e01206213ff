const XOR = 1, SET = 2, CLEAR = 3; // the RP2040's atomic aliases of each register

// A peripheral as rp2040js wants one, from functions of a register's offset.
export function peripheral(read, write = () => {}) {
  return {
    readUint32: read,
    writeUint32Atomic(at, value, alias) {
      if (alias === XOR) write(at, read(at) ^ value);
      else if (alias === SET) write(at, read(at) | value);
      else if (alias === CLEAR) write(at, read(at) & ~value);
      else write(at, value);
    },
  };
}
