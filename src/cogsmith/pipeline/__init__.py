"""DVC stages, profiles and study folders."""
