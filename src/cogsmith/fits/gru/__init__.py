"""A small recurrent network, as a reference for how much can be predicted."""
