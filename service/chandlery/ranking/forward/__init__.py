"""Forward records: a run's predictions for supernovae that joined its sample later."""
