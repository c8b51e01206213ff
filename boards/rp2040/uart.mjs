// A UART's far end. Input arrives at the baud rate, and is lost if the chip's 32-byte FIFO is full.
const TRANSMIT_INTERRUPT = 1 << 5;
const BITS_A_BYTE = 10, USUAL_BAUD = 115200;

export class Uart {
  output = [];
  #input = [];

  constructor(mcu, uart) {
    this.uart = uart;
    // rp2040js holds the transmit interrupt on for ever, which hangs MicroPython. It should follow a write.
    uart.checkInterrupts = () => mcu.setInterrupt(uart.irq, !!(uart.interruptStatus & uart.interruptMask));
    uart.onByte = (byte) => {
      this.output.push(byte);
      uart.interruptStatus |= TRANSMIT_INTERRUPT;
      uart.checkInterrupts();
    };
    this.arrival = mcu.clock.createAlarm(() => {
      const byte = this.#input.shift();
      if (uart.enabled && !uart.rxFIFO.full) uart.feedByte(byte);
      if (this.#input.length) this.#startByte();
    });
  }

  receive(data) {
    if (!this.#input.length) this.#startByte();
    this.#input.push(...data);
  }

  #startByte() {
    this.arrival.schedule(BITS_A_BYTE * 1e9 / (this.uart.enabled ? this.uart.baudRate : USUAL_BAUD));
  }
}
