// node webassembly.mjs MICROPYTHON BOARD.PY FOLDER ...: runs board.py in MicroPython's WebAssembly build.
// That has files only in memory, so they are copied in from FOLDER, and back at each restart.
import fs from 'node:fs';
import { pathToFileURL } from 'node:url';

const NOT_THE_BOARDS = ['.', '..', 'dev', 'home', 'proc', 'tmp'];
const [micropython, program, folder, ...rest] = process.argv.slice(2);
const { loadMicroPython } = await import(pathToFileURL(micropython));
const python = await loadMicroPython();
const memory = {
  list: (path) => python.FS.readdir(path).filter((name) => !NOT_THE_BOARDS.includes(name)),
  isFolder: (path) => python.FS.isDir(python.FS.stat(path).mode),
  mkdir: python.FS.mkdir, read: python.FS.readFile, write: python.FS.writeFile,
};
const disk = {
  list: fs.readdirSync, isFolder: (path) => fs.statSync(path).isDirectory(),
  mkdir: fs.mkdirSync, read: fs.readFileSync, write: fs.writeFileSync,
};

function copy(from, source, to, target) {
  if (!from.isFolder(source)) return to.write(target, from.read(source));
  if (target !== '/') to.mkdir(target);
  for (const name of from.list(source)) copy(from, `${source}/${name}`, to, `${target}/${name}`);
}

function zeroIfBlocked(action) {
  try {
    return action();
  } catch (error) {
    if (error.code !== 'EAGAIN') throw error;
    return 0;
  }
}

const buffer = Buffer.alloc(256), never = new Int32Array(new SharedArrayBuffer(4));
copy(disk, folder, memory, '/');
python.registerJsModule('outside', {
  arguments: rest.join(' '),
  read: (descriptor) => buffer.toString('hex', 0, zeroIfBlocked(() => fs.readSync(descriptor, buffer))),
  write: (descriptor, hex) => zeroIfBlocked(() => fs.writeSync(descriptor, Buffer.from(hex, 'hex'))),
  nap: (milliseconds) => { Atomics.wait(never, 0, 0, milliseconds); },
  restart(cause) {
    fs.rmSync(folder, { recursive: true });
    copy(memory, '/', disk, folder);
    process.exit(cause);
  },
});
python.runPython(fs.readFileSync(program, 'utf8'));
