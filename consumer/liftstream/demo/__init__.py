"""The demo: a simulated shop, through the real worker."""
