"""Sleep staging from signals, for research. It needs the extra `eeg`, and only its command imports it."""
