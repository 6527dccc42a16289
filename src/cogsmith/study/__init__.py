"""Study folders: making, running, upgrading and auditing them."""
