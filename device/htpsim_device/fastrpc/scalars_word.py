"""FastRPC's scalars word, which packs a call's method and its counts of arguments into 32 bits."""

from typing import NamedTuple, Self


class ScalarsWord(NamedTuple):
    """The word's fields: the method, and the counts of buffers and of dma handles each way."""

    method: int
    inputs: int
    outputs: int
    input_fds: int
    output_fds: int

    @classmethod
    def of(cls, word: int) -> Self:
        return cls(word >> 24 & 31, word >> 16 & 255, word >> 8 & 255, word >> 4 & 15, word & 15)

    def packed(self) -> int:
        buffers = self.inputs << 16 | self.outputs << 8
        return self.method << 24 | buffers | self.input_fds << 4 | self.output_fds
