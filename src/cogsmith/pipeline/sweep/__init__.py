"""`make sweep`: Optuna studies over pretraining settings."""
