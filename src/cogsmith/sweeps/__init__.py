"""Optuna studies over pretraining settings. `cogsmith.sweep` is the public function."""
