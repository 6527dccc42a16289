"""Arithmetic-GPT: probes of its embeddings, their baselines, and the predictor."""
