"""Optuna studies over pretraining settings."""
