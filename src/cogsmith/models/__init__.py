"""The model contract, the mechanism library, and the models that a name stands for."""
