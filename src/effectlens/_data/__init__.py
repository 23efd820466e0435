"""Tables, column profiles, grids, bins and the plan."""
