// The host's side of the USB serial port.
const DTR_AND_RTS = 3;

export class Usb {
  output = [];
  isConnected = false;
  #input = [];
  #room = 0; // in the buffer that the chip has offered

  constructor(mcu, cdc) {
    Object.assign(this, { controller: mcu.usbCtrl, cdc });
    // rp2040js raises DTR at once. Here it follows the opening and closing of the port.
    this.setLines = cdc.cdcSetControlLineState.bind(cdc);
    cdc.cdcSetControlLineState = () => { cdc.initialized = true; };
    cdc.onDeviceConnected = () => {
      this.isConnected = true;
      this.onConnected();
    };
    cdc.onSerialData = (data) => this.output.push(...data);
    // rp2040js fills each buffer at once, with nothing if need be, so that the chip would never be idle.
    this.controller.onEndpointRead = (endpoint, size) => {
      if (endpoint !== cdc.outEndpoint) return;
      this.#room = size;
      this.#deliver();
    };
  }

  setOpen(isOpen) {
    if (this.isConnected) this.setLines(isOpen ? DTR_AND_RTS : 0);
  }

  receive(data) {
    if (this.isConnected) this.#input.push(...data);
    this.#deliver();
  }

  #deliver() {
    if (!this.#room || !this.#input.length) return;
    this.controller.endpointReadDone(this.cdc.outEndpoint, Uint8Array.from(this.#input.splice(0, this.#room)));
    this.#room = 0;
  }
}
