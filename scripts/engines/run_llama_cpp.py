"""Generates eight tokens from tiny.gguf with llama-cpp-python, on one thread."""

from llama_cpp import Llama

model = Llama("tiny.gguf", n_threads=1, n_threads_batch=1, verbose=False)
print(model("hello", max_tokens=8, temperature=0)["choices"][0]["text"])
