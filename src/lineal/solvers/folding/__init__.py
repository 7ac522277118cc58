"""The folds of any cross-validation, with a penalty or without."""
