"""Embeds sentences with all-MiniLM-L6-v2, and halves its batch when memory runs out.

    embed.py torch|onnx [broken]

With `broken`, the handler goes on with the first half of the batch, and forgets the second.
"""

import sys
from collections.abc import Callable

import faultsweep
import numpy as np
import numpy.typing as npt

Vectors = npt.NDArray[np.float32]
Model = Callable[[list[str]], Vectors]

SENTENCES = [f"Request number {number} asks what to do when the memory of a server runs out." for number in range(8)]


def on_torch() -> Model:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    return lambda batch: np.asarray(model.encode(batch))


def on_onnx() -> Model:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    def cached(name: str) -> str:
        return str(hf_hub_download("Xenova/all-MiniLM-L6-v2", name))

    tokenizer = Tokenizer.from_file(cached("tokenizer.json"))
    session = onnxruntime.InferenceSession(cached("onnx/model.onnx"))

    def run(batch: list[str]) -> Vectors:
        ids = np.array([encoding.ids for encoding in tokenizer.encode_batch(batch)])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return np.asarray(session.run(None, inputs)[0].mean(axis=1))

    return run


def embed(model: Model, batch: list[str]) -> Vectors:
    try:
        return model(batch)
    except Exception as error:
        if faultsweep.classify(error).cause != "out_of_memory" or len(batch) == 1:
            raise
    half = len(batch) // 2
    if "broken" in sys.argv:
        return embed(model, batch[:half])
    return np.concatenate([embed(model, batch[:half]), embed(model, batch[half:])])


model = on_torch() if sys.argv[1] == "torch" else on_onnx()
print(embed(model, SENTENCES)[:, :4].tolist())
