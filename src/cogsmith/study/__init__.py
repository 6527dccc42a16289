"""Study folders: their stages under DVC, their record in MLflow, sweeps and drafts."""
