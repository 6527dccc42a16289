"""Local, endpoint, file and replay back ends behind one interface."""
