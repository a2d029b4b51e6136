"""Encodes a text of 6,000 bytes with Hugging Face tokenizers, and a vocabulary of one word."""

from tokenizers import Tokenizer, models

tokenizer = Tokenizer(models.WordLevel({"unknown": 0}, unk_token="unknown"))
print(tokenizer.encode("hello world " * 500).ids)
