"""Whether a board can safely take the role and the radios that it is given."""

from mote.protocol import FRAME_LIMIT
from motewatch.errors import UserError
from motewatch.flashing.probe import Facts
from motewatch.site.options import Radio, Uart


def check_storage(facts: Facts, role: str, allow_fat: bool) -> None:
    if facts.has_unsafe_flash and role == "head":
        raise UserError(
            f"{facts.board.title} cannot be a head. It erases a whole sector of its flash for each small "
            "write, so every alert would stall it and wear it, and a power cut could ruin all its files. "
            "Make it a member or a relay, with --role."
        )
    # On such a flash, littlefs would be no safer.
    if facts.is_fat and not facts.has_unsafe_flash and not allow_fat:
        raise UserError(
            "This board's filesystem is FAT, which a power cut can ruin. Format it as littlefs "
            "(see docs/boards.md), or add --allow-fat."
        )


def check_radio(facts: Facts, role: str, radio: Radio) -> None:
    board, quirks = facts.board, facts.quirks
    if board.listed and radio.kind not in board.radios:
        raise UserError(f"{board.title} has no {radio.kind}, only {', '.join(board.radios)}.")
    if not isinstance(radio, Uart):
        return
    # A member gets only short replies, and does nothing else while it waits for one.
    if role != "member" and 0 < quirks.uart_buffer < FRAME_LIMIT:
        raise UserError(
            f"{board.title} cannot be a {role} with a radio. Its UART holds {quirks.uart_buffer} B, so it "
            f"would lose frames, which are up to {FRAME_LIMIT} B. Make it a member, with --role."
        )
    ids = quirks.uart_ids or (radio.id,)
    advice = f"Give it a radio of its own, as in --radio uart:id={ids[0]},baudrate={radio.baudrate}."
    if radio.id not in ids:
        raise UserError(f"{board.title} has no UART {radio.id}, only {' and '.join(map(str, ids))}. {advice}")
    if not quirks.uart_takes_pins and (radio.tx, radio.rx) != (None, None):
        raise UserError(
            f"The pins of a UART are fixed on {board.title}, so it takes no `tx` or `rx`. {advice}"
        )
