"""The estimators. Private: import them from `numkern`."""
