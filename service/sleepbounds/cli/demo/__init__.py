"""The synthetic lab of `sleepbounds demo --serve`."""
