"""How an LLM is asked for models, and how its replies are read."""
