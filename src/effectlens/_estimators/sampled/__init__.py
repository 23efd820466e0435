"""The estimators under `budget=`: on stratified samples, with the other rows as control variates."""
