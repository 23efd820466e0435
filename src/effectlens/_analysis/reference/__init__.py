"""What the data support: a cross-fitted, debiased estimate of the true ALE, and its contrasts."""
