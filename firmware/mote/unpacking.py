"""Reading what `packing` wrote."""

from mote.viper import micropython, ptr8, ptr32


@micropython.viper
def unpack(data: ptr8, at: int, words: ptr32, places: ptr8) -> int:
    """Store the record at `at` as float32 bits, value i at `words[places[i]]`. Return where it ends.

    `places` ends with 255. Nothing is checked, so compare the result with the size of `data`.
    """
    sizes = 0
    index = 0
    while places[index] != 255:
        if index & 3 == 0:
            sizes = data[at]
            at += 1
        word = 0
        if sizes & 3:
            word = data[at] << 24 | data[at + 1] << 16
            at += 2
            if sizes & 2:
                word |= data[at] << 8
                at += 1
                if sizes & 1:
                    word |= data[at]
                    at += 1
        words[places[index]] = word
        sizes >>= 2
        index += 1
    return at
