"""One file for each family of waveforms. The catalog finds them by their `WAVEFORMS`."""
