"""Equations, the tokenizer, the GPT, its training and its embeddings."""
