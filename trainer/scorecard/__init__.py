"""Training a scorecard: a smooth additive model, and then the few bins that follow it most closely."""
