"""Generates four tokens with CTranslate2, from a random one-layer decoder that the first run writes."""

from pathlib import Path

import ctranslate2
import numpy as np
import numpy.typing as npt

MODEL = Path("ctranslate2-model")
WIDTH = 64
TOKENS = ["<unk>", "<s>", "</s>", *"abcdefghijklm"]


def write_model() -> None:
    random = np.random.default_rng(0)

    def draw(rows: int) -> npt.NDArray[np.float32]:
        return random.normal(0, WIDTH**-0.5, (rows, WIDTH)).astype(np.float32)

    spec = ctranslate2.specs.TransformerDecoderModelSpec.from_config(num_layers=1, num_heads=2)
    decoder = spec.decoder
    attention, ffn = decoder.layer[0].self_attention, decoder.layer[0].ffn
    decoder.embeddings.weight = draw(len(TOKENS))
    decoder.projection.weight = draw(len(TOKENS))
    attention.linear[0].weight = draw(3 * WIDTH)
    for linear in (attention.linear[1], ffn.linear_0, ffn.linear_1):
        linear.weight = draw(WIDTH)
    for norm in (decoder.layer_norm, attention.layer_norm, ffn.layer_norm):
        norm.gamma, norm.beta = np.ones(WIDTH, np.float32), np.zeros(WIDTH, np.float32)
    spec.register_vocabulary(TOKENS)
    spec.validate()
    spec.optimize()
    MODEL.mkdir()
    spec.save(str(MODEL))


if not MODEL.exists():
    write_model()
generator = ctranslate2.Generator(str(MODEL), intra_threads=1)
print(generator.generate_batch([["<s>", "a"]], min_length=4, max_length=4)[0].sequences)
