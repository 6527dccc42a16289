"""Local, endpoint and replay back ends behind one interface."""
