"""What the curves mean: dependence, checks, verdicts, interactions and regions."""
