"""A model that records the rows it is given."""

import pandas as pd


class Counted:
    def __init__(self, function):
        self.function, self.batches = function, []

    def __call__(self, X):
        self.batches.append(X.copy())
        return self.function(X)

    @property
    def rows(self):
        return sum(map(len, self.batches))

    @property
    def repeats(self):
        return int(pd.concat(self.batches).duplicated().sum())
