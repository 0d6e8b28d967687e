"""The built-in estimators and base learners, found through entry points like any other."""
