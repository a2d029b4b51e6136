"""Writes whisper.bin, a one-layer whisper.cpp model with random weights, and silence.wav for it to transcribe."""

import struct
import wave
from collections.abc import Iterator

import numpy as np

MAGIC = 0x67676D6C
TOKENS, AUDIO_CONTEXT, TEXT_CONTEXT = 51864, 1500, 16
WIDTH, MELS, FREQUENCIES = 8, 80, 201
Shapes = Iterator[tuple[str, tuple[int, ...]]]


def norm(name: str) -> Shapes:
    yield from [(f"{name}.weight", (WIDTH,)), (f"{name}.bias", (WIDTH,))]


def linear(name: str, rows: int = WIDTH, columns: int = WIDTH) -> Shapes:
    yield f"{name}.weight", (rows, columns)
    if not name.endswith("key"):
        yield f"{name}.bias", (rows,)


def shapes() -> Shapes:
    yield "encoder.positional_embedding", (AUDIO_CONTEXT, WIDTH)
    yield "decoder.positional_embedding", (TEXT_CONTEXT, WIDTH)
    yield "decoder.token_embedding.weight", (TOKENS, WIDTH)
    for name, channels in [("encoder.conv1", MELS), ("encoder.conv2", WIDTH)]:
        yield from [(f"{name}.weight", (WIDTH, channels, 3)), (f"{name}.bias", (WIDTH, 1))]
    yield from norm("encoder.ln_post")
    yield from norm("decoder.ln")
    for block in ("encoder.blocks.0", "decoder.blocks.0"):
        yield from norm(f"{block}.mlp_ln")
        yield from linear(f"{block}.mlp.0", rows=4 * WIDTH)
        yield from linear(f"{block}.mlp.2", columns=4 * WIDTH)
    for attention in ("encoder.blocks.0.attn", "decoder.blocks.0.attn", "decoder.blocks.0.cross_attn"):
        yield from norm(f"{attention}_ln")
        for part in ("query", "key", "value", "out"):
            yield from linear(f"{attention}.{part}")


def integers(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}i", *numbers)


random = np.random.default_rng(0)
with open("whisper.bin", "wb") as model:
    # The encoder and the decoder have one head and one layer each. The last 1 says that matrices are 16-bit.
    model.write(integers(MAGIC, TOKENS, AUDIO_CONTEXT, WIDTH, 1, 1, TEXT_CONTEXT, WIDTH, 1, 1, MELS, 1))
    model.write(integers(MELS, FREQUENCIES) + np.ones((MELS, FREQUENCIES), np.float32).tobytes())
    # whisper.cpp needs a token for a space, and names the others itself.
    model.write(integers(1, 1) + b" ")
    for name, shape in shapes():
        half = name.endswith("weight") and len(shape) > 1
        model.write(integers(len(shape), len(name), half, *reversed(shape)) + name.encode())
        model.write(random.normal(0, 0.5, shape).astype(np.float16 if half else np.float32).tobytes())

with wave.open("silence.wav", "wb") as audio:
    audio.setparams((1, 2, 16000, 0, "NONE", ""))
    audio.writeframes(bytes(2 * 32000))
