"""The mathematical claims of numkern, one file each, tested as properties."""
