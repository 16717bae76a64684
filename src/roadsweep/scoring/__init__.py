"""From a network and a split to per-sample rows, metrics and warnings. No Lightning."""
