"""A board on the sink's USB port that passes frames to and from a radio. It holds no keys."""

import select
import sys

from mote import guard, settings
from mote.protocol import ANSWER, COMMAND, OUTDATED, RETRY_COMMAND, STORED, UPLOAD
from mote.radio import open_radio
from mote.stream import StreamRadio


def run() -> None:
    console = StreamRadio(sys.stdin.buffer, sys.stdout.buffer, is_console=True)
    radio = open_radio(settings.RADIO)
    poller = select.poll()
    poller.register(console.source, select.POLLIN)
    poller.register(radio.source, select.POLLIN)
    while True:
        guard.feed()
        poller.poll(1000)
        frame = radio.receive()
        if frame and frame[0] in (UPLOAD, ANSWER, RETRY_COMMAND):
            console.send(frame)
        frame = console.receive()
        if frame and frame[0] in (STORED, COMMAND, OUTDATED):
            radio.send(frame)
