"""Follow-up targets: supernovae that need a spectrum to enter a sample."""
